/*
 * A logger formats each message inside its std::mutex, which lives on the heap.
 *
 * Cause: lock in Logger::write
 */
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cause.h"

class Logger
{
      public:
	void write(int fields)
	{
		if (FIXED)
			compute_us(100 * fields);
		std::lock_guard<std::mutex> guard(mutex);
		if (!FIXED)
			compute_us(100 * fields);
		lines++;
	}

      private:
	std::mutex mutex;
	long lines = 0;
};

static void handle_order(Logger &logger, int order)
{
	compute_us(40);
	count_metrics(30);
	logger.write(3 + order % 5);
}

int main()
{
	start_decoys(IDLE_POOL | TICKER);
	auto logger = std::make_unique<Logger>();
	std::vector<std::thread> clerks(3);
	for (auto &clerk : clerks) {
		clerk = std::thread([&] {
			for (int order = 0; order < 250; order++)
				handle_order(*logger, order);
		});
	}
	for (auto &clerk : clerks)
		clerk.join();
	stop_decoys();
}
