/*
 * Two transfers take two accounts in opposite orders, through one function that wraps the lock.
 *
 * Cause: deadlock in pay_in or pay_out
 * Record: --duration 0.6s
 */
#include "cause.h"

static pthread_mutex_t cash = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t savings = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_begun;

__attribute__((noinline)) static void open_account(pthread_mutex_t *account)
{
	lock_mutex(account);
}

static void *pay_in(void *unused)
{
	open_account(&cash);
	pthread_barrier_wait(&both_begun);
	open_account(&savings);
	return unused;
}

static void *pay_out(void *unused)
{
	open_account(&savings);
	pthread_barrier_wait(&both_begun);
	open_account(&cash);
	return unused;
}

int main(void)
{
	pthread_barrier_init(&both_begun, NULL, 2);
	start_decoys(IDLE_POOL | TICKER);
	spawn(pay_in, NULL);
	join_thread(spawn(pay_out, NULL));
}
