/*
 * A child reads to the end of a pipe, and has kept its own copy of the other end.
 *
 * Cause: hang in count_bytes
 * Record: --duration 0.6s
 */
#include "cause.h"

__attribute__((noinline)) static int count_bytes(int from)
{
	int count = 0;
	for (char byte; read(from, &byte, 1) == 1;)
		count++;
	return count;
}

int main(void)
{
	int ends[2];
	check(pipe(ends) == 0);
	pid_t child = fork();
	if (!child) {
		limit_lifetime();
		_exit(count_bytes(ends[0]));
	}
	start_decoys(IDLE_POOL | TICKER);
	check(write(ends[1], "text", 4) == 4 && close(ends[1]) == 0);
	waitpid(child, NULL, 0);
}
