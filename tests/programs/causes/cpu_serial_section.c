/*
 * Each round maps in parallel and then merges on one thread. The mapping uses more CPU in all, but
 * the merge takes more of the run.
 *
 * Cause: cpu in merge_results
 */
#include "cause.h"

static void *map_shard(void *unused)
{
	compute_us(14000);
	count_metrics(500);
	return unused;
}

static void merge_results(void)
{
	compute_us(FIXED ? 500 : 26000);
}

int main(void)
{
	start_decoys(IDLE_POOL);
	for (int round = 0; round < 10; round++) {
		run_threads(2, map_shard);
		merge_results();
	}
	stop_decoys();
}
