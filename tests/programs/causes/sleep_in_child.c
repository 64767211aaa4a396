/*
 * A test runner waits for each test's process, and each of those sleeps to let things settle.
 *
 * Cause: sleep in let_settle
 */
#include "cause.h"

static void let_settle(void)
{
	if (!FIXED)
		sleep_us(30000);
}

static void run_test(void)
{
	let_settle();
	compute_us(8000);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	for (int test = 0; test < 10; test++) {
		pid_t child = fork();
		if (child == 0) {
			run_test();
			_exit(0);
		}
		check(waitpid(child, NULL, 0) == child);
	}
	stop_decoys();
}
