/*
 * A semaphore with one permit guards a line to a printer, and its holder waits for the paper.
 *
 * Cause: lock in print_label
 * Resource: line_free
 */
#include <semaphore.h>

#include "cause.h"

static sem_t line_free;

__attribute__((noinline)) static void print_label(void)
{
	check(sem_wait(&line_free) == 0);
	if (!FIXED)
		sleep_us(3000);
	check(sem_post(&line_free) == 0);
	if (FIXED)
		sleep_us(3000);
}

static void *pack_parcels(void *unused)
{
	for (int i = 0; i < 20; i++) {
		compute_us(100);
		print_label();
	}
	return unused;
}

int main(void)
{
	check(sem_init(&line_free, 0, 1) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(6, pack_parcels);
	stop_decoys();
}
