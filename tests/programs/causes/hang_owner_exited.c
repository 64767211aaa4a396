/*
 * A thread leaves by an error path without unlocking, and the next one to need the lock is stuck.
 *
 * Cause: hang in import_batch or print_totals
 * Resource: totals_lock
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;

static bool import_batch(int batch)
{
	lock_mutex(&totals_lock);
	compute_us(1000);
	if (batch == 17)
		return false;
	unlock_mutex(&totals_lock);
	return true;
}

static void *importer(void *unused)
{
	for (int batch = 0; import_batch(batch); batch++)
		count_metrics(10);
	return unused;
}

static void print_totals(void)
{
	lock_mutex(&totals_lock);
	unlock_mutex(&totals_lock);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	join_thread(spawn(importer, NULL));
	print_totals();
}
