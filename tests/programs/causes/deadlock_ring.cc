/*
 * Three shards each lock themselves and then their neighbour. A fourth thread is stuck behind the
 * cycle without being part of it.
 *
 * Cause: deadlock in Shard::hand_over
 * Record: --duration 1s
 */
#include <mutex>
#include <thread>

#include "cause.h"

static pthread_barrier_t bad_luck;

class Shard
{
      public:
	void hand_over(Shard &next)
	{
		std::lock_guard<std::mutex> own(mutex);
		pthread_barrier_wait(&bad_luck);
		std::lock_guard<std::mutex> theirs(next.mutex);
		next.keys += keys;
	}

	int size()
	{
		std::lock_guard<std::mutex> own(mutex);
		return keys;
	}

      private:
	std::mutex mutex;
	int keys = 1;
};

int main()
{
	Shard shards[3];
	check(pthread_barrier_init(&bad_luck, nullptr, 4) == 0);
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < 3; i++)
		std::thread([&shards, i] { shards[i].hand_over(shards[(i + 1) % 3]); }).detach();
	pthread_barrier_wait(&bad_luck);
	return shards[0].size();
}
