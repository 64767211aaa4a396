/*
 * The main thread learns that a job is done by looking every 10 ms. The jobs take 1.5 ms.
 *
 * Cause: sleep in await_result
 */
#include <semaphore.h>

#include "cause.h"

static sem_t submitted, finished;

static void *executor(void *unused)
{
	while (sem_wait(&submitted) == 0) {
		compute_us(1500);
		check(sem_post(&finished) == 0);
	}
	return unused;
}

static void await_result(void)
{
	if (FIXED) {
		check(sem_wait(&finished) == 0);
		return;
	}
	do
		sleep_us(10000);
	while (sem_trywait(&finished) != 0);
}

int main(void)
{
	check(sem_init(&submitted, 0, 0) == 0 && sem_init(&finished, 0, 0) == 0);
	start_decoys(IDLE_POOL | TICKER);
	spawn(executor, NULL);
	for (int job = 0; job < 40; job++) {
		check(sem_post(&submitted) == 0);
		await_result();
	}
	stop_decoys();
}
