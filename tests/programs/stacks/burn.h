/* Spends CPU time, however loaded the machine is, in functions that keep their own frames. */
#pragma once

#include <time.h>

#define KEEP __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")

static inline double cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

#define REPEAT_FOR(seconds) for (double until = cpu_seconds() + (seconds); cpu_seconds() < until;)

#define BURN(seconds)                                                \
	do {                                                         \
		REPEAT_FOR(seconds)                                  \
		for (volatile int turn = 0; turn < 200000; turn++) { \
		}                                                    \
	} while (0)
