/* The insides of an open trace, shared by trace.c (what it holds) and merge.c (its events). */
#pragma once

#include "trace/read/cursor.h"
#include "trace/read/selection.h"

struct weft_trace {
	struct cursor *cursors;
	size_t file_count;
	uint64_t wall;
	VEC(struct trace_clock) clocks; /* these two by host, if there are several */
	VEC(clock_delays) delays;
	struct intern_table notes;
	bool lacks_ranks;

	/* The cursors that have an event, as a heap with the earliest on top. */
	struct cursor **heap;
	size_t heap_size;
	bool top_given; /* its event has been handed out, so it must move on first */
	uint64_t time;	/* of the last event or seek */
	struct selection selection;
	struct cursor *alone; /* the top, while it is the only one and nothing is filtered */

	struct loader loader;
	struct catalog catalog;
	struct stack_store stacks;
};

/* For trace_note(). */
void trace_add_note(struct weft_trace *trace, const char *format, ...) PRINTF_LIKE(2, 3);
