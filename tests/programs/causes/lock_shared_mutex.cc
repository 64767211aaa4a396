/*
 * A backup reads a catalog under a shared lock for a long time, and the writer that does the real
 * work waits for it. Here the holder is a reader.
 *
 * Cause: lock in shop::Catalog::back_up
 */
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "cause.h"

namespace shop
{
class Catalog
{
      public:
	void back_up()
	{
		std::shared_lock<std::shared_mutex> guard(mutex);
		compute_us(50);
		if (FIXED)
			guard.unlock();
		std::this_thread::sleep_for(std::chrono::milliseconds(20));
	}

	void insert()
	{
		std::unique_lock<std::shared_mutex> guard(mutex);
		compute_us(5);
	}

      private:
	std::shared_mutex mutex;
};
} // namespace shop

static shop::Catalog catalog;

static void parse_product()
{
	compute_us(75);
}

int main()
{
	start_decoys(IDLE_POOL | TICKER);
	std::thread([] {
		for (;;) {
			catalog.back_up();
			std::this_thread::sleep_for(std::chrono::milliseconds(5));
		}
	}).detach();
	for (int i = 0; i < 1000; i++) {
		parse_product();
		catalog.insert();
	}
}
