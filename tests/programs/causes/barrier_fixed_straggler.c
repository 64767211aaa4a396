/*
 * A simulation steps in lockstep. One thread also handles the boundary, so the rest wait for it.
 *
 * Cause: barrier in update_boundary
 * Resource: step_done
 */
#include "cause.h"

static pthread_barrier_t step_done;

static void update_interior(void)
{
	compute_us(500);
}

__attribute__((noinline)) static void update_boundary(void)
{
	compute_us(FIXED ? 0 : 6500);
}

static void *simulate(void *index)
{
	for (int step = 0; step < 50; step++) {
		update_interior();
		if (*(int *)index == 2)
			update_boundary();
		count_metrics(100);
		pthread_barrier_wait(&step_done);
	}
	return NULL;
}

int main(void)
{
	check(pthread_barrier_init(&step_done, NULL, 4) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(4, simulate);
	stop_decoys();
}
