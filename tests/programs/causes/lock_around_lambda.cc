/*
 * A template takes the lock and calls a lambda. One of its users keeps it for too long.
 *
 * Cause: lock in Catalogue::reload
 */
#include <mutex>
#include <thread>
#include <vector>

#include "cause.h"

struct Catalogue {
	std::mutex mutex;

	template <class Action> void locked(Action action)
	{
		std::lock_guard<std::mutex> guard(mutex);
		action();
	}

	__attribute__((noinline)) void reload()
	{
		locked([] { sleep_us(FIXED ? 1 : 8000); });
	}

	__attribute__((noinline)) void look_up()
	{
		locked([] { compute_us(5); });
	}
};

int main()
{
	static Catalogue catalogue;
	start_decoys(IDLE_POOL);
	std::thread keeper([] {
		while (!decoys_stopping()) {
			catalogue.reload();
			sleep_us(1000);
		}
	});
	std::vector<std::thread> readers(3);
	for (auto &reader : readers) {
		reader = std::thread([] {
			for (int i = 0; i < 150; i++) {
				catalogue.look_up();
				sleep_us(200);
			}
		});
	}
	for (auto &reader : readers)
		reader.join();
	stop_decoys();
	keeper.join();
}
