/*
 * Two threads do equal work between barriers. One of them is always last, by a little.
 *
 * Cause: none
 */
#include "even_work.h"

static pthread_barrier_t step_done;

static void *simulate(void *unused)
{
	for (int step = 0; step < 16; step++) {
		work_evenly_us(24000);
		pthread_barrier_wait(&step_done);
	}
	return unused;
}

int main(void)
{
	check(pthread_barrier_init(&step_done, NULL, 2) == 0);
	start_decoys(IDLE_POOL);
	run_threads(2, simulate);
	stop_decoys();
}
