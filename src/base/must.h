/*
 * Containers report a failed allocation by returning false or NULL. Code that ships in a library
 * (base, trace) or runs beside a traced program (stack, record) handles that. An analysis of a
 * finished trace has nothing to save, so it wraps the call in must(), which ends the command.
 */
#pragma once

#include "base/util.h"

_Noreturn void die_out_of_memory(void);

#define must(allocation)                          \
	({                                        \
		__auto_type must_ = (allocation); \
		if (unlikely(!must_))             \
			die_out_of_memory();      \
		must_;                            \
	})

/* `count` zeroed objects. */
#define must_new(type, count) ((type *)must(calloc((size_t)(count) + 1, sizeof(type))))

/* A formatted string that the caller frees. */
char *must_format(const char *format, ...) PRINTF_LIKE(1, 2);
