/*
 * Events on their way from the writer's caller to its background thread, one block's worth at a
 * time. Appending is a plain copy: rows grow from the front of the buffer, and the values that
 * their cells point to from the back.
 */
#pragma once

#include "base/vec.h"
#include "trace/format.h"
#include "trace/writer.h"

enum {
	BATCH_SIZE = 1 << 20
};

struct row {
	struct event_head head;
	union weft_cell cells[];
};

_Static_assert(BATCH_SIZE / sizeof(struct row) <= MAX_BLOCK_EVENTS, "a batch fits in a block");
_Static_assert(BATCH_SIZE / sizeof(union weft_cell) <= MAX_BLOCK_CELLS, "a batch fits in a block");

struct batch {
	char *rows_end;
	char *values;
	VEC(struct weft_thread) new_threads;
	bool disordered;
	bool context; /* its events only say how things stood */
	_Alignas(union weft_cell) char buffer[BATCH_SIZE];
};

static inline void batch_clear(struct batch *batch)
{
	batch->rows_end = batch->buffer;
	batch->values = batch->buffer + BATCH_SIZE;
	batch->new_threads.count = 0;
	batch->disordered = false;
	batch->context = false;
}
