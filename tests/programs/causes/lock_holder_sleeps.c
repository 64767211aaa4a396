/*
 * Clients share a session. Whoever renews its token backs off without letting go of the lock.
 *
 * Cause: lock in renew_token
 * Resource: session_lock
 */
#include "cause.h"

static pthread_mutex_t session_lock = PTHREAD_MUTEX_INITIALIZER;

static void renew_token(void)
{
	lock_mutex(&session_lock);
	if (!FIXED)
		sleep_us(6000);
	compute_us(20);
	unlock_mutex(&session_lock);
}

static void sign_request(void)
{
	lock_mutex(&session_lock);
	compute_us(5);
	unlock_mutex(&session_lock);
}

static void *client(void *index)
{
	for (int i = 0; i < 100; i++) {
		if (i % 10 == *(int *)index)
			renew_token();
		sign_request();
		compute_us(150);
		count_metrics(20);
	}
	return NULL;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	run_threads(6, client);
	stop_decoys();
}
