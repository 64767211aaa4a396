/*
 * Failed requests do not give their connection back, until the pool's semaphore is empty for good.
 *
 * Cause: hang in borrow_connection
 * Resource: free_connections
 * Record: --duration 1s
 */
#include <semaphore.h>

#include "cause.h"

static sem_t free_connections;

static void borrow_connection(void)
{
	check(sem_wait(&free_connections) == 0);
}

static void *client(void *unused)
{
	for (int request = 1; request <= 100; request++) {
		borrow_connection();
		compute_us(500);
		if (request % 10 != 0)
			check(sem_post(&free_connections) == 0);
	}
	return unused;
}

int main(void)
{
	check(sem_init(&free_connections, 0, 3) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(2, client);
}
