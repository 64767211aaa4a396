/* What the user asked to have recorded. */
#pragma once

#include "base/vec.h"

enum sync_level {
	SYNC_LEVEL_OFF,
	SYNC_LEVEL_WAITS,
	SYNC_LEVEL_ALL,
};

struct record_options {
	const char *output;
	char **command; /* NULL when attaching */
	VEC(int32_t) pids;
	bool as_root; /* under sudo, do not hand the command and the trace to the caller */
	bool paused;  /* by `weft ctl` */
	enum sync_level sync;
	uint32_t kernel;	  /* a bit for each `enum kernel_class` */
	uint32_t kernel_bare;	  /* the classes whose arguments are left out */
	uint32_t frequency;	  /* of samples, in Hz; 0 for none */
	uint32_t stack_size;	  /* the most bytes of a stack to copy */
	uint64_t duration;	  /* 0 for no limit */
	bool block_when_full;	  /* rather than drop events */
	VEC(const char *) events; /* globs that choose the program's own events; none means all */
};
