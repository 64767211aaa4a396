/*
 * Two workers drain a queue that is always full, and spread their time over many functions.
 *
 * Cause: none
 */
#include "even_work.h"
#include "queue.h"

static struct queue requests = QUEUE_OF(32);

static void *worker(void *unused)
{
	while (queue_take(&requests)) {
		work_evenly_us(2400);
		count_metrics(100);
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	pthread_t first = spawn(worker, NULL);
	pthread_t second = spawn(worker, NULL);
	for (int i = 0; i < 320; i++)
		queue_put(&requests);
	queue_close(&requests);
	join_thread(first);
	join_thread(second);
	stop_decoys();
}
