/*
 * Shutdown joins a worker while holding the lock that the worker needs in order to finish.
 *
 * Cause: deadlock in shut_down or unregister_worker
 * Record: --duration 1s
 */
#include "queue.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue jobs = QUEUE_OF(4);

static void unregister_worker(void)
{
	lock_mutex(&registry_lock);
	unlock_mutex(&registry_lock);
}

static void *worker(void *unused)
{
	while (queue_take(&jobs))
		compute_us(1000);
	unregister_worker();
	return unused;
}

static void shut_down(pthread_t thread)
{
	lock_mutex(&registry_lock);
	queue_close(&jobs);
	join_thread(thread);
	unlock_mutex(&registry_lock);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	pthread_t thread = spawn(worker, NULL);
	for (int i = 0; i < 30; i++)
		queue_put(&jobs);
	shut_down(thread);
}
