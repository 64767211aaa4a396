/*
 * Lookups take the routing lock thousands of times, briefly. A maintenance thread takes it a few
 * times, for long. Ranking by acquisitions, or by who waits, blames the lookups.
 *
 * Cause: lock in rebuild_routes
 * Resource: routes_lock
 */
#include "cause.h"

static pthread_mutex_t routes_lock = PTHREAD_MUTEX_INITIALIZER;

static void rebuild_routes(void)
{
	if (FIXED)
		compute_us(30000);
	lock_mutex(&routes_lock);
	if (!FIXED)
		compute_us(30000);
	unlock_mutex(&routes_lock);
}

static void *maintain(void *unused)
{
	for (;;) {
		sleep_us(10000);
		rebuild_routes();
	}
	return unused;
}

static void find_route(void)
{
	lock_mutex(&routes_lock);
	compute_us(1);
	unlock_mutex(&routes_lock);
}

static void forward_packet(void)
{
	compute_us(20);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	spawn(maintain, NULL);
	for (int i = 0; i < 5000; i++) {
		find_route();
		forward_packet();
	}
}
