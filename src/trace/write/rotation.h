/*
 * Closes one file of a recording and opens the next. Names come some time after the stacks that
 * need them, so a file that lacks some is left unfinished for a moment.
 */
#pragma once

#include "trace/write/definitions.h"
#include "trace/writer.h"

struct closing_file {
	struct appender appender; /* with a descriptor of its own */
	uint64_t end;
	uint64_t deadline; /* on the monotonic clock */
	location_list unnamed;
};

struct rotation {
	struct writer_rotation options;
	VEC(struct closing_file) closing; /* oldest first */
};

/* The file in `appender` ends at `time`, and the next takes its place there. */
struct weft_error *rotation_turn(struct rotation *rotation, struct definitions *definitions,
				 struct appender *appender, uint64_t time);
/* Finishes the files that have waited long enough, or all. */
struct weft_error *rotation_settle(struct rotation *rotation, struct definitions *definitions,
				   bool all);
void rotation_free(struct rotation *rotation);
