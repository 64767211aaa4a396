/*
 * A thread posts events to a pipe while it holds a lock. The pipe's only reader needs that lock.
 *
 * Cause: deadlock in post_events or apply_event
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static int events[2];

static void apply_event(void)
{
	lock_mutex(&state_lock);
	compute_us(10);
	unlock_mutex(&state_lock);
}

static void *event_loop(void *unused)
{
	char event[1024];
	while (read(events[0], event, sizeof(event)) > 0)
		apply_event();
	return unused;
}

static void post_events(int count)
{
	static const char event[1024];
	lock_mutex(&state_lock);
	for (int i = 0; i < count; i++)
		check(write(events[1], event, sizeof(event)) == sizeof(event));
	unlock_mutex(&state_lock);
}

int main(void)
{
	check(pipe(events) == 0);
	start_decoys(IDLE_POOL | TICKER);
	spawn(event_loop, NULL);
	for (int batch = 1; batch <= 4096; batch *= 8) {
		post_events(batch);
		sleep_us(5000);
	}
}
