/* Makes calls that a signal or a ptrace stop would interrupt, and prints how many were. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "burn.h"

int main(void)
{
	int interrupted = 0, epoll = epoll_create1(0);
	struct epoll_event event;
	for (int i = 0; i < 30; i++) {
		BURN(0.001);
		interrupted += nanosleep(&(struct timespec){ 0, 500000 }, NULL) != 0;
		interrupted += poll(NULL, 0, 1) != 0;
		interrupted += epoll_wait(epoll, &event, 1, 1) != 0;
	}
	printf("%d\n", interrupted);
	return 0;
}
