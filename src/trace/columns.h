/* The parts that every block of events has, in their order. The fields' columns follow them. */
#pragma once

enum {
	COLUMN_TABLES, /* the threads, the lanes, and the sizes of the other columns */
	COLUMN_LANE,   /* twice the lane, plus one if the CPU or the stack has changed in it */
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_STACK,
	FIRST_FIELD_COLUMN,
};
