/*
 * A parent waits for its child to exit before it reads the child's output, which overfills the
 * pipe.
 *
 * Cause: deadlock in capture_output or print_listing
 * Record: --duration 1s
 */
#include "cause.h"

static char block[4096];

static void print_listing(int output)
{
	for (int i = 0; i < 1000; i++)
		check(write(output, block, sizeof(block)) == sizeof(block));
}

static void capture_output(pid_t child, int output)
{
	check(waitpid(child, NULL, 0) == child);
	while (read(output, block, sizeof(block)) > 0)
		count_metrics(1);
}

int main(void)
{
	int output[2];
	check(pipe(output) == 0);
	pid_t child = fork();
	if (child == 0) {
		close(output[0]);
		print_listing(output[1]);
		return 0;
	}
	close(output[1]);
	start_decoys(IDLE_POOL | TICKER);
	capture_output(child, output[0]);
}
