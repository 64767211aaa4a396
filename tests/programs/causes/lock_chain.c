/*
 * Handlers queue for the account lock, whose holder is itself waiting for the audit lock. The
 * thread to blame is at the end of the chain, and never touches the lock with the most waiting.
 *
 * Cause: lock in ship_audit_log
 * Resource: audit_lock
 */
#include "cause.h"

static pthread_mutex_t account_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t audit_lock = PTHREAD_MUTEX_INITIALIZER;

static void ship_audit_log(void)
{
	lock_mutex(&audit_lock);
	if (!FIXED)
		sleep_us(15000);
	unlock_mutex(&audit_lock);
	if (FIXED)
		sleep_us(15000);
}

static void *shipper(void *unused)
{
	for (;;) {
		ship_audit_log();
		sleep_us(3000);
	}
	return unused;
}

static void note_change(void)
{
	lock_mutex(&audit_lock);
	compute_us(1);
	unlock_mutex(&audit_lock);
}

static void update_account(void)
{
	lock_mutex(&account_lock);
	note_change();
	unlock_mutex(&account_lock);
}

static void *handler(void *unused)
{
	for (int i = 0; i < 300; i++) {
		compute_us(100);
		update_account();
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	spawn(shipper, NULL);
	run_threads(4, handler);
}
