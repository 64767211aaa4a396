/*
 * A build runs its steps as short-lived programs, two at a time, and then links. Only the link is
 * worth making faster.
 *
 * Cause: cpu in resolve_symbols
 */
#include <spawn.h>

#include "cause.h"

static void compile_unit(void)
{
	compute_us(20000);
}

static void resolve_symbols(void)
{
	compute_us(FIXED ? 10000 : 280000);
}

static void run_steps(char *self, char *step, int count)
{
	char *command[] = { self, step, NULL };
	pid_t child;
	for (int i = 0; i < count; i++)
		check(posix_spawn(&child, self, NULL, NULL, command, environ) == 0);
	for (int i = 0; i < count; i++)
		check(wait(NULL) > 0);
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		start_decoys(TICKER);
		for (int batch = 0; batch < 5; batch++)
			run_steps(argv[0], "compile", 2);
		run_steps(argv[0], "link", 1);
	} else if (strcmp(argv[1], "compile") == 0) {
		compile_unit();
	} else {
		resolve_symbols();
	}
}
