/*
 * The producer gives up without closing its queue, so the consumer waits for more for ever.
 *
 * Cause: hang in queue_take or index_pages
 * Record: --duration 1s
 */
#include "queue.h"

static struct queue pages = QUEUE_OF(4);

static void *download_pages(void *unused)
{
	for (int page = 0; page < 20; page++) {
		sleep_us(1000);
		queue_put(&pages);
	}
	return unused;
}

static void *index_pages(void *unused)
{
	while (queue_take(&pages))
		compute_us(300);
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	pthread_t indexer = spawn(index_pages, NULL);
	join_thread(spawn(download_pages, NULL));
	join_thread(indexer);
}
