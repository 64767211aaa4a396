/*
 * An interpreter lets one thread run at a time, by a flag and a condition with a timeout. Its
 * threads do not give way when they wait for a reply.
 *
 * Cause: lock in run_script
 * Resource: turn_over
 */
#include <time.h>

#include "cause.h"

static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_over = PTHREAD_COND_INITIALIZER;
static bool turn_taken;

__attribute__((noinline)) static void take_turn(void)
{
	lock_mutex(&turn_lock);
	while (turn_taken) {
		struct timespec soon;
		clock_gettime(CLOCK_REALTIME, &soon);
		soon.tv_sec++;
		pthread_cond_timedwait(&turn_over, &turn_lock, &soon);
	}
	turn_taken = true;
	unlock_mutex(&turn_lock);
}

__attribute__((noinline)) static void give_way(void)
{
	lock_mutex(&turn_lock);
	turn_taken = false;
	pthread_cond_signal(&turn_over);
	unlock_mutex(&turn_lock);
}

static void *run_script(void *unused)
{
	for (int i = 0; i < 25; i++) {
		take_turn();
		if (FIXED)
			give_way();
		sleep_us(3000);
		if (!FIXED)
			give_way();
		sleep_us(500);
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	run_threads(5, run_script);
	stop_decoys();
}
