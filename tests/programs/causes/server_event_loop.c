/*
 * Clients wait on a single-threaded event loop that never ends, and that hashes a password for
 * every request.
 *
 * Cause: cpu in hash_password
 * Record: --duration 500ms
 */
#include <sys/epoll.h>
#include <sys/socket.h>

#include "cause.h"

enum {
	CLIENTS = 4
};

static void *client(void *connection)
{
	char message = 'q';
	while (write(*(int *)connection, &message, 1) == 1) {
		check(read(*(int *)connection, &message, 1) == 1);
		compute_us(50);
	}
	return NULL;
}

static void hash_password(void)
{
	compute_us(FIXED ? 10 : 1500);
}

static void handle_login(int connection)
{
	char message;
	check(read(connection, &message, 1) == 1);
	hash_password();
	compute_us(100);
	check(write(connection, &message, 1) == 1);
}

int main(void)
{
	static int ends[CLIENTS][2];
	int loop = epoll_create1(0);
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < CLIENTS; i++) {
		check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[i]) == 0);
		struct epoll_event wanted = { EPOLLIN, { .fd = ends[i][0] } };
		check(epoll_ctl(loop, EPOLL_CTL_ADD, ends[i][0], &wanted) == 0);
		spawn(client, &ends[i][1]);
	}
	struct epoll_event ready;
	while (epoll_wait(loop, &ready, 1, -1) == 1)
		handle_login(ready.data.fd);
}
