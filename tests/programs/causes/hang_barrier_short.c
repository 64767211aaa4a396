/*
 * One of four solvers converges early and leaves. The others wait for it at the barrier.
 *
 * Cause: hang in exchange_borders
 * Resource: borders_ready
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_barrier_t borders_ready;

static void exchange_borders(void)
{
	pthread_barrier_wait(&borders_ready);
	compute_us(20);
}

static void *solver(void *index)
{
	int rounds = *(int *)index == 3 ? 10 : 20;
	for (int round = 0; round < rounds; round++) {
		compute_us(1000);
		exchange_borders();
	}
	return NULL;
}

int main(void)
{
	check(pthread_barrier_init(&borders_ready, NULL, 4) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(4, solver);
}
