/*
 * A writer reloads the price list under the write lock nearly all the time, and readers starve.
 *
 * Cause: lock in reload_prices
 * Resource: prices_lock
 */
#include "cause.h"

static pthread_rwlock_t prices_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void reload_prices(void)
{
	if (FIXED)
		sleep_us(12000);
	check(pthread_rwlock_wrlock(&prices_lock) == 0);
	if (!FIXED)
		sleep_us(12000);
	compute_us(100);
	check(pthread_rwlock_unlock(&prices_lock) == 0);
}

static void *updater(void *unused)
{
	for (;;) {
		reload_prices();
		sleep_us(2000);
	}
	return unused;
}

static void quote_price(void)
{
	check(pthread_rwlock_rdlock(&prices_lock) == 0);
	compute_us(40);
	check(pthread_rwlock_unlock(&prices_lock) == 0);
}

static void *shopper(void *unused)
{
	for (int i = 0; i < 900; i++) {
		quote_price();
		count_metrics(2);
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL);
	spawn(updater, NULL);
	run_threads(3, shopper);
}
