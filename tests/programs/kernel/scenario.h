/* A program made of scenarios, one of which its first argument chooses. */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Keeps a function's name and its frame, whatever the optimizer thinks. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noinline, optimize("no-optimize-sibling-calls", "no-ipa-icf")))
#endif

struct scenario {
	const char *name;
	void (*run)(void);
};

#define CHECK(call) check_result((long)(call), #call)

static inline long check_result(long result, const char *call)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", call);
	return result;
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
	pthread_t thread;
	errno = pthread_create(&thread, NULL, routine, argument);
	if (errno)
		err(EXIT_FAILURE, "pthread_create");
	return thread;
}

/* Returns once the thread or process is blocked. */
static inline void await_sleep(int tid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	for (;;) {
		char stat[256] = "";
		int fd = CHECK(open(path, O_RDONLY));
		CHECK(read(fd, stat, sizeof(stat) - 1));
		close(fd);
		if (strstr(stat, ") S "))
			return;
		usleep(1000);
	}
}

static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (; argc > 1 && scenarios->name; scenarios++) {
		if (strcmp(scenarios->name, argv[1]) == 0) {
			scenarios->run();
			return EXIT_SUCCESS;
		}
	}
	errx(EXIT_FAILURE, "name a scenario");
}
