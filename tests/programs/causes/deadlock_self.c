/*
 * A callback takes the lock that its caller already holds: a cycle of one.
 *
 * Cause: deadlock in count_listeners or notify_listeners
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_mutex_t listeners_lock = PTHREAD_MUTEX_INITIALIZER;

static void count_listeners(void)
{
	lock_mutex(&listeners_lock);
	unlock_mutex(&listeners_lock);
}

static void notify_listeners(void (*callback)(void))
{
	lock_mutex(&listeners_lock);
	callback();
	unlock_mutex(&listeners_lock);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	compute_us(20000);
	notify_listeners(count_listeners);
}
