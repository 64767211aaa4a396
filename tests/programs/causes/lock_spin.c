/*
 * Two threads guard a histogram with a spinlock and do their binning inside it. Nobody ever
 * sleeps, and both cores look usefully busy.
 *
 * Cause: lock in bin_samples
 * Resource: histogram_lock
 */
#include "cause.h"

static pthread_spinlock_t histogram_lock;

static void bin_samples(void)
{
	if (FIXED)
		compute_us(450);
	check(pthread_spin_lock(&histogram_lock) == 0);
	if (!FIXED)
		compute_us(450);
	check(pthread_spin_unlock(&histogram_lock) == 0);
}

static void *collector(void *unused)
{
	for (int i = 0; i < 400; i++) {
		compute_us(40);
		bin_samples();
	}
	return unused;
}

int main(void)
{
	check(pthread_spin_init(&histogram_lock, PTHREAD_PROCESS_PRIVATE) == 0);
	start_decoys(IDLE_POOL);
	run_threads(2, collector);
	stop_decoys();
}
