/*
 * Optional indexing runs on four threads for each core, so the one thread whose work is awaited
 * spends most of the run ready but not running.
 *
 * Cause: runqueue in index_documents
 */
#include "cause.h"

static void *index_documents(void *unused)
{
	for (;;)
		compute_us(1000);
	return unused;
}

static void answer_search(void)
{
	compute_us(900);
	count_metrics(20);
}

int main(void)
{
	start_decoys(IDLE_POOL);
	int indexers = FIXED ? core_count() - 1 : core_count() * 4;
	for (int i = 0; i < indexers; i++)
		spawn(index_documents, NULL);
	for (int i = 0; i < 100; i++)
		answer_search();
}
