/*
 * An event loop answers a health check now and then, from a thread that pauses between them.
 *
 * Cause: none
 * Record: --duration 0.6s
 */
#include <poll.h>
#include <sys/socket.h>

#include "cause.h"

static int ends[2];

static void *check_health(void *unused)
{
	for (char byte = 0; !decoys_stopping();) {
		sleep_us(60000);
		check(write(ends[1], &byte, 1) == 1 && read(ends[1], &byte, 1) == 1);
	}
	return unused;
}

int main(void)
{
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	start_decoys(IDLE_POOL);
	spawn(check_health, NULL);
	struct pollfd request = { ends[0], POLLIN, 0 };
	for (char byte; poll(&request, 1, -1) == 1;) {
		check(read(ends[0], &byte, 1) == 1);
		compute_us(100);
		check(write(ends[0], &byte, 1) == 1);
	}
}
