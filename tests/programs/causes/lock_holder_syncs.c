/*
 * A ledger makes every entry durable while it holds the lock that balance queries need too.
 *
 * Cause: lock in append_entry
 * Resource: ledger_lock
 */
#include "cause.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int ledger;

static void append_entry(void)
{
	static const char entry[512] = "credit";
	lock_mutex(&ledger_lock);
	check(write(ledger, entry, sizeof(entry)) == sizeof(entry));
	if (!FIXED)
		check(fsync(ledger) == 0);
	unlock_mutex(&ledger_lock);
}

static void query_balance(void)
{
	lock_mutex(&ledger_lock);
	compute_us(2);
	unlock_mutex(&ledger_lock);
}

static void *teller(void *unused)
{
	for (int i = 0; i < 300; i++) {
		query_balance();
		compute_us(40);
		append_entry();
	}
	return unused;
}

int main(void)
{
	ledger = scratch_file("ledger", 0);
	start_decoys(IDLE_POOL);
	run_threads(5, teller);
	check(fsync(ledger) == 0);
	stop_decoys();
}
