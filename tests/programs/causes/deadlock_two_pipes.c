/*
 * A parent writes all its input to a filter before it reads any output. Both pipes fill.
 *
 * Cause: deadlock in feed_filter or run_filter
 * Record: --duration 1s
 */
#include "cause.h"

static char block[4096];

static void run_filter(int input, int output)
{
	ssize_t size;
	while ((size = read(input, block, sizeof(block))) > 0)
		check(write(output, block, size) == size);
}

static void feed_filter(int input)
{
	for (int i = 0; i < 2000; i++)
		check(write(input, block, sizeof(block)) == sizeof(block));
}

int main(void)
{
	int input[2], output[2];
	check(pipe(input) == 0 && pipe(output) == 0);
	if (fork() == 0) {
		close(input[1]);
		close(output[0]);
		run_filter(input[0], output[1]);
		return 0;
	}
	close(input[0]);
	close(output[1]);
	start_decoys(IDLE_POOL | TICKER);
	feed_filter(input[1]);
	close(input[1]);
	while (read(output[0], block, sizeof(block)) > 0)
		count_metrics(1);
}
