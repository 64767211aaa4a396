/*
 * Two transfers in opposite directions each lock their own account first.
 *
 * Cause: deadlock in transfer
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_mutex_t checking = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t savings = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t bad_luck;

static void transfer(pthread_mutex_t *from, pthread_mutex_t *to)
{
	lock_mutex(from);
	pthread_barrier_wait(&bad_luck);
	lock_mutex(to);
	unlock_mutex(to);
	unlock_mutex(from);
}

static void *customer(void *index)
{
	compute_us(20000);
	if (*(int *)index)
		transfer(&checking, &savings);
	else
		transfer(&savings, &checking);
	return NULL;
}

int main(void)
{
	check(pthread_barrier_init(&bad_luck, NULL, 2) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(2, customer);
}
