/*
 * Results come through one future each. Their maker gives up half way, beside a busy bystander.
 *
 * Cause: hang in collect
 * Record: --duration 0.8s
 */
#include <array>
#include <future>

#include "cause.h"

static std::array<std::promise<int>, 20> results;

static void *convert(void *unused)
{
	for (size_t i = 0; i < results.size() / 2; i++) {
		sleep_us(8000);
		results[i].set_value(1);
	}
	return unused;
}

__attribute__((noinline)) static int collect()
{
	int total = 0;
	for (auto &result : results)
		total += result.get_future().get();
	return total;
}

int main()
{
	start_decoys(BYSTANDER);
	spawn(convert, nullptr);
	return collect();
}
