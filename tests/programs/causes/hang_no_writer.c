/*
 * A parent reads its child's output to the end, but has kept the pipe's other end open itself.
 *
 * Cause: hang in read_to_end
 * Resource: pipe
 * Record: --duration 1s
 */
#include "cause.h"

static void print_version(int output)
{
	compute_us(10000);
	check(write(output, "1.0\n", 4) == 4);
}

static void read_to_end(int input)
{
	char text[64];
	while (read(input, text, sizeof(text)) > 0)
		count_metrics(1);
}

int main(void)
{
	int output[2];
	check(pipe(output) == 0);
	if (fork() == 0) {
		print_version(output[1]);
		return 0;
	}
	start_decoys(IDLE_POOL | TICKER);
	read_to_end(output[0]);
	check(wait(NULL) > 0);
}
