/*
 * Each of many small items is handed to a command of its own.
 *
 * Cause: syscall in validate_item
 */
#include <spawn.h>

#include "cause.h"

__attribute__((noinline)) static void validate_item(void)
{
	char *const command[] = { "true", NULL };
	pid_t child;
	check(posix_spawnp(&child, *command, NULL, NULL, command, environ) == 0);
	check(waitpid(child, NULL, 0) == child);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < 250; i++) {
		compute_us(200);
		if (!FIXED)
			validate_item();
	}
	stop_decoys();
}
