/* A thread's registers and a copy of the top of its stack: all that unwinding needs. */
#pragma once

#include "base/util.h"

/* Registers go by their DWARF numbers. */
#if defined(__x86_64__)
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_COUNT = 16
};
#elif defined(__aarch64__)
enum {
	REGISTER_FP = 29,
	REGISTER_SP = 31,
	REGISTER_COUNT = 32
};
#else
#error "weft records on x86-64 and aarch64"
#endif

struct stack_snapshot {
	uint64_t pc; /* 0 if there is no user part */
	uint64_t registers[REGISTER_COUNT];
	uint32_t known; /* a bit for each register that is set */
	/* The stack from the stack pointer up. It is not trusted, and may change while it is read.
	 */
	const void *bytes;
	size_t size;
	const uint64_t *kernel_frames; /* innermost first */
	size_t kernel_depth;
};
