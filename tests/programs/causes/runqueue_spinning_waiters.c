/*
 * Idle workers spin on a flag instead of sleeping, and take the cores from the thread that they
 * are waiting for.
 *
 * Cause: runqueue in await_start
 */
#include <semaphore.h>

#include "cause.h"

static bool loaded;
static sem_t start;

static void await_start(void)
{
	if (FIXED)
		check(sem_wait(&start) == 0);
	while (!__atomic_load_n(&loaded, __ATOMIC_ACQUIRE))
		continue;
}

static void load_model(int workers)
{
	compute_us(110000);
	__atomic_store_n(&loaded, true, __ATOMIC_RELEASE);
	for (int i = 0; i < workers; i++)
		check(sem_post(&start) == 0);
}

static void *worker(void *unused)
{
	await_start();
	compute_us(1000);
	return unused;
}

int main(void)
{
	pthread_t threads[MAX_THREADS];
	int workers = core_count() * 3;
	check(workers <= MAX_THREADS && sem_init(&start, 0, 0) == 0);
	start_decoys(TICKER);
	for (int i = 0; i < workers; i++)
		threads[i] = spawn(worker, NULL);
	load_model(workers);
	for (int i = 0; i < workers; i++)
		join_thread(threads[i]);
	stop_decoys();
}
