/* For programs that act out the scenario that their first argument names. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A function that stays in stacks under its own name. */
#ifdef __clang__
#define NAMED __attribute__((noinline, disable_tail_calls))
#else
#define NAMED __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define CHECK(condition)                                                            \
	do {                                                                        \
		if (!(condition)) {                                                 \
			fprintf(stderr, "line %d: not %s\n", __LINE__, #condition); \
			_exit(1);                                                   \
		}                                                                   \
	} while (0)

struct scenario {
	const char *name;
	void (*act)(void);
};

#define SCENARIO(function)          \
	{                           \
#function, function \
	}
#define SCENARIOS(...)                                                              \
	int main(int argc, char **argv)                                             \
	{                                                                           \
		static const struct scenario all[] = { __VA_ARGS__ };               \
		setvbuf(stdout, NULL, _IOLBF, 0);                                   \
		for (size_t i = 0; argc > 1 && i < sizeof(all) / sizeof(*all); i++) \
			if (strcmp(argv[1], all[i].name) == 0)                      \
				return all[i].act(), 0;                             \
		return 2;                                                           \
	}

static inline pthread_t spawn(void *(*routine)(void *), void *argument)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
	return thread;
}

static inline void *join(pthread_t thread)
{
	void *value;
	CHECK(pthread_join(thread, &value) == 0);
	return value;
}

static inline void reap(pid_t child)
{
	int status;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static inline void nap(int milliseconds)
{
	usleep(milliseconds * 1000);
}

static inline char state_of(pid_t tid)
{
	char path[64], state = 0;
	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	FILE *file = fopen(path, "r");
	CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
	fclose(file);
	return state;
}

/* Returns once a thread has given its tid and has then gone to sleep, however busy the machine. */
static inline void await_sleep(const _Atomic pid_t *tid)
{
	for (int asleep = 0; asleep < 3; nap(1))
		asleep = *tid && state_of(*tid) == 'S' ? asleep + 1 : 0;
}

static inline struct timespec in_milliseconds(clockid_t clock, int milliseconds)
{
	struct timespec time;
	clock_gettime(clock, &time);
	long nanoseconds = time.tv_nsec + milliseconds * 1000000L;
	return (struct timespec){ time.tv_sec + nanoseconds / 1000000000,
				  nanoseconds % 1000000000 };
}
