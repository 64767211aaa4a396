/*
 * Two threads share an index behind a lock of their own making, which no wrapper can see.
 *
 * Cause: lock in Index::rebalance
 * Needs: samples
 */
#include <atomic>
#include <mutex>

#include "cause.h"

struct Latch {
	std::atomic<bool> taken{ false };

	__attribute__((noinline)) void lock()
	{
		while (taken.exchange(true, std::memory_order_acquire)) {
			while (taken.load(std::memory_order_relaxed)) {
			}
		}
	}

	void unlock()
	{
		taken.store(false, std::memory_order_release);
	}
};

struct Index {
	Latch latch;

	__attribute__((noinline)) void rebalance()
	{
		std::unique_lock<Latch> guard(latch);
		if (FIXED)
			guard.unlock();
		compute_us(2000);
	}
};

static Index names;

static void *insert_names(void *unused)
{
	for (int i = 0; i < 100; i++) {
		names.rebalance();
		compute_us(20);
	}
	return unused;
}

int main()
{
	start_decoys(IDLE_POOL);
	run_threads(2, insert_names);
	stop_decoys();
}
