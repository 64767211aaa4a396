/*
 * The main thread joins an event loop, which waits for a datagram that may come at any time.
 *
 * Cause: none
 * Record: --duration 1s
 */
#include <netinet/in.h>
#include <sys/epoll.h>

#include "cause.h"

static void *event_loop(void *unused)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	int port = socket(AF_INET, SOCK_DGRAM, 0);
	check(bind(port, (struct sockaddr *)&address, sizeof(address)) == 0);

	int loop = epoll_create1(0);
	struct epoll_event event = { EPOLLIN, { .fd = port } };
	check(epoll_ctl(loop, EPOLL_CTL_ADD, port, &event) == 0);
	char datagram[512];
	while (epoll_wait(loop, &event, 1, -1) == 1)
		check(recv(port, datagram, sizeof(datagram), 0) >= 0);
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL);
	join_thread(spawn(event_loop, NULL));
}
