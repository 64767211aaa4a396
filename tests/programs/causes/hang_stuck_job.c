/*
 * The main thread waits for a pool to finish. One job waits for a reply that never comes.
 *
 * Cause: hang in ask_licence
 * Record: --duration 0.6s
 */
#include <semaphore.h>

#include "cause.h"

enum {
	JOBS = 20
};

static sem_t jobs, replies, all_done;
static int taken, done;

__attribute__((noinline)) static void ask_licence(void)
{
	check(sem_wait(&replies) == 0);
}

static void *worker(void *unused)
{
	while (sem_wait(&jobs) == 0) {
		if (__atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED) == JOBS / 2)
			ask_licence();
		compute_us(500);
		if (__atomic_add_fetch(&done, 1, __ATOMIC_RELAXED) == JOBS)
			sem_post(&all_done);
	}
	return unused;
}

int main(void)
{
	check(!sem_init(&jobs, 0, 0) && !sem_init(&replies, 0, 0) && !sem_init(&all_done, 0, 0));
	start_decoys(TICKER);
	for (int i = 0; i < 4; i++)
		spawn(worker, NULL);
	for (int i = 0; i < JOBS; i++)
		sem_post(&jobs);
	sem_wait(&all_done);
}
