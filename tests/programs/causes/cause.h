/*
 * Each program in this folder is slow or stuck for one planted reason, among decoys, and takes
 * about 0.4 s on two cores. Its leading comment states the right answer, a line to each fact:
 *
 *   "Cause: CLASS in FUNCTION"  the first finding. "A or B" allows either; a second such line is a
 *                               second cause, and then the two lead in either order.
 *   "Cause: none"               a healthy program.
 *   "Resource: TEXT"            part of the finding's resource.
 *   "Needs: samples"            it is not found with no access to perf events.
 *   "Record: OPTIONS"           for weft; a program that never ends needs --duration.
 *
 * Built with -DFIXED, a program that ends does its job without the cause, which gives the gain that
 * weft should have predicted. Files are made in the current folder.
 */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef FIXED
#define FIXED 0
#endif

enum {
	STEPS_PER_US = 800, /* of four dependent cycles each, at about 3 GHz */
	MAX_THREADS = 1024,
	LIFETIME_SECONDS = 30,
};

/* The helpers that spend time are macros, so that the time belongs to the function using them. */

#define check(condition)                    \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			_exit(1);           \
		}                           \
	} while (0)

/* A fixed amount of work, so that it takes longer when the thread has to share its core. */
#define compute_us(us)                                                           \
	do {                                                                     \
		uint64_t mixed = 1;                                              \
		for (long steps = (long)(us)*STEPS_PER_US; steps > 0; steps--) { \
			mixed = mixed * 6364136223846793005U + 1;                \
			__asm__ volatile("" : "+r"(mixed));                      \
		}                                                                \
	} while (0)

#define sleep_us(us) check(usleep(us) == 0)
#define lock_mutex(mutex) check(pthread_mutex_lock(mutex) == 0)
#define unlock_mutex(mutex) check(pthread_mutex_unlock(mutex) == 0)
#define join_thread(thread) check(pthread_join(thread, NULL) == 0)

/* A stuck program must not outlive a test run that was interrupted. */
__attribute__((constructor)) static void limit_lifetime(void)
{
	alarm(LIFETIME_SECONDS);
}

static inline int core_count(void)
{
	cpu_set_t allowed;
	check(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	return CPU_COUNT(&allowed);
}

static inline pthread_t spawn(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	check(pthread_create(&thread, NULL, body, argument) == 0);
	return thread;
}

/* Runs `count` threads to their end. Each is passed a pointer to its index, an int. */
static inline void run_threads(int count, void *(*body)(void *))
{
	pthread_t threads[MAX_THREADS];
	int indexes[MAX_THREADS];
	check(count <= MAX_THREADS);
	for (int i = 0; i < count; i++) {
		indexes[i] = i;
		threads[i] = spawn(body, &indexes[i]);
	}
	for (int i = 0; i < count; i++)
		join_thread(threads[i]);
}

/* The name is removed at once, so that programs can share a folder and leave nothing behind. */
static inline int scratch_file(const char *name, int flags)
{
	int file = open(name, O_RDWR | O_CREAT | O_TRUNC | flags, 0600);
	check(file >= 0);
	unlink(name);
	return file;
}

#include "decoys.h"
