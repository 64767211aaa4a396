/*
 * Reads the events of one block, as write/encoder.h lays them out. Each lane holds its latest
 * event, and a step updates that in place: nothing is copied, and memory does not depend on how
 * many events the block has.
 */
#pragma once

#include "trace/columns.h"
#include "trace/read/catalog.h"
#include "trace/read/stack_store.h"

struct decoder_lane {
	struct weft_event event;
	uint32_t first_column;
	uint32_t first_cell;
};

/* Zero all but the first four members to begin with. */
struct decoder {
	struct trace_file *file;
	const struct file_names *names;
	struct catalog *catalog;
	struct stack_store *stacks;

	struct block block;
	uint32_t left; /* events */
	uint64_t time; /* on the file's clock */
	bool intact;
	struct text payload;
	VEC(struct parser) columns;
	VEC(struct decoder_lane) lanes;
	VEC(union weft_cell) cells;
	VEC(struct weft_bytes) values; /* one for each cell */
};

/* If the block is damaged that is noted, `intact` is false and it has no events. */
struct weft_error *decoder_open(struct decoder *decoder, const struct block *block);
/* There must be an event left. NULL if the rest is damaged. The caller sets the event's time. */
struct weft_event *decoder_next(struct decoder *decoder);
/* It can be opened again afterwards. */
void decoder_release(struct decoder *decoder);
