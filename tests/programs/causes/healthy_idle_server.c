/*
 * A server that has answered its only client and waits for the next. Idle is not hung.
 *
 * Cause: none
 * Record: --duration 1s
 */
#include <netinet/in.h>

#include "queue.h"

static struct queue connections = QUEUE_OF(8);
static struct sockaddr_in address = { .sin_family = AF_INET };

static void *worker(void *unused)
{
	while (queue_take(&connections))
		compute_us(500);
	return unused;
}

static void *visit_once(void *unused)
{
	int server = socket(AF_INET, SOCK_STREAM, 0);
	check(connect(server, (struct sockaddr *)&address, sizeof(address)) == 0);
	close(server);
	return unused;
}

int main(void)
{
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	check(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 8) == 0);
	check(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	start_decoys(TICKER);
	for (int i = 0; i < 3; i++)
		spawn(worker, NULL);
	join_thread(spawn(visit_once, NULL));
	while (close(accept(listener, NULL, NULL)) == 0)
		queue_put(&connections);
}
