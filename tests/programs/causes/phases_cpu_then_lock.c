/*
 * A run in two phases: one thread builds an index, then several queue for a lock to use it. With
 * -DFIXED both causes go.
 *
 * Cause: lock in record_hit
 * Cause: cpu in build_index
 */
#include "cause.h"

static pthread_mutex_t hits_lock = PTHREAD_MUTEX_INITIALIZER;

static void build_index(void)
{
	compute_us(FIXED ? 5000 : 170000);
}

static void record_hit(void)
{
	lock_mutex(&hits_lock);
	if (!FIXED)
		sleep_us(2000);
	unlock_mutex(&hits_lock);
}

static void *searcher(void *unused)
{
	for (int i = 0; i < 28; i++) {
		compute_us(300);
		record_hit();
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	build_index();
	run_threads(4, searcher);
	stop_decoys();
}
