/* Work with a flat profile, for the healthy programs: no step takes more than a twelfth of it. */
#pragma once

#include "cause.h"

/* clang-format off */
#define EVEN_STEPS(X) \
	X(decode) X(validate) X(authorize) X(route) X(fetch) X(filter) \
	X(rank) X(merge) X(format) X(escape) X(sign) X(encode)
/* clang-format on */

/* The assembler comment differs, which keeps the compiler from folding the steps into one. */
#define DEFINE_STEP(name)                                         \
	__attribute__((noinline)) static void name##_step(int us) \
	{                                                         \
		__asm__ volatile("/* " #name " */");              \
		compute_us(us);                                   \
	}
EVEN_STEPS(DEFINE_STEP)

#define LIST_STEP(name) name##_step,
static void (*const even_steps[])(int us) = { EVEN_STEPS(LIST_STEP) };

#define work_evenly_us(us)                                                       \
	do {                                                                     \
		const int step_count = sizeof(even_steps) / sizeof(*even_steps); \
		for (int step = 0; step < step_count; step++)                    \
			even_steps[step]((us) / step_count);                     \
	} while (0)
