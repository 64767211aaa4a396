/*
 * Each of many small tasks gets a thread of its own.
 *
 * Cause: syscall in dispatch
 */
#include "cause.h"

static void *validate(void *unused)
{
	compute_us(2);
	return unused;
}

__attribute__((noinline)) static void dispatch(void)
{
	if (FIXED)
		validate(NULL);
	else
		join_thread(spawn(validate, NULL));
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < 4000; i++)
		dispatch();
	stop_decoys();
}
