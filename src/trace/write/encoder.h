/*
 * Turns events into the payload of one block.
 *
 * The events of one type in one thread form a lane. Each field of a type has a column, in which a
 * value is coded against the one before it in the same lane: so a thread's counter stays a run of
 * ones, however the threads interleave.
 */
#pragma once

#include "base/map.h"
#include "trace/columns.h"
#include "trace/event.h"
#include "trace/format.h"
#include "trace/stored_type.h"
#include "trace/write/batch.h"

struct encoder_lane {
	uint64_t key;
	uint32_t number;
	uint32_t first_column;
	uint32_t first_cell;
	uint32_t cpu;
	uint32_t stack;
	uint32_t follower; /* the lane that came after it last time, and so probably will again */
};

enum {
	RECENT_STACKS = 64
};

/* All zeros is an encoder that awaits encoder_begin(). */
struct encoder {
	struct block_header header; /* its times, events and losses so far */
	VEC(uint32_t) stacks;	    /* those that the events mention, with some repeats */
	uint32_t recent_stacks[RECENT_STACKS];

	VEC(struct text) columns; /* those beyond column_count are spare */
	uint32_t column_count;
	VEC(struct encoder_lane) lanes;
	VEC(union weft_cell) previous;
	struct map lane_numbers, thread_numbers, first_columns;
	struct text thread_table, lane_table;
	struct encoder_lane *lane;
	bool failed;
};

/* Times are coded from `time` on. */
void encoder_begin(struct encoder *encoder, uint64_t time);
/* The event's values must stay in place until encoder_end(). Its type's index is the type's id. */
void encoder_add(struct encoder *encoder, const struct weft_event *event);
/*
 * Adds rows that differ from the event that was added last only in their times and values. Their
 * type must be all_delta. This works a column at a time, which is several times as fast.
 */
void encoder_add_run(struct encoder *encoder, const struct row *rows, size_t count,
		     uint32_t cell_count);
/* The payload is the first column_count columns, one after another. False if memory ran out. */
bool encoder_end(struct encoder *encoder);
void encoder_free(struct encoder *encoder);
