/*
 * A server under steady load that never ends. Its main thread only waits for a signal, and its
 * workers queue behind the one that expires sessions.
 *
 * Cause: lock in expire_sessions
 * Resource: sessions_lock
 * Record: --duration 500ms
 */
#include "queue.h"

static struct queue requests = QUEUE_OF(16);
static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;

static void *expire_sessions(void *unused)
{
	for (;;) {
		lock_mutex(&sessions_lock);
		if (!FIXED)
			sleep_us(15000);
		unlock_mutex(&sessions_lock);
		sleep_us(5000);
	}
	return unused;
}

static void touch_session(void)
{
	lock_mutex(&sessions_lock);
	compute_us(2);
	unlock_mutex(&sessions_lock);
}

static void *worker(void *unused)
{
	while (queue_take(&requests)) {
		touch_session();
		compute_us(150);
		count_metrics(10);
	}
	return unused;
}

static void *acceptor(void *unused)
{
	for (;;)
		queue_put(&requests);
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	spawn(expire_sessions, NULL);
	spawn(acceptor, NULL);
	for (int i = 0; i < 4; i++)
		spawn(worker, NULL);
	pause();
}
