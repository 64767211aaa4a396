/*
 * Each page gathers three futures. The one that is waited for first is not the slow one.
 *
 * Cause: cpu in rank_products
 */
#include <future>

#include "cause.h"

static int load_profile()
{
	sleep_us(3000);
	return 1;
}

static int rank_products()
{
	compute_us(FIXED ? 500 : 15000);
	return 2;
}

static int pick_banner()
{
	compute_us(1500);
	return 3;
}

int main()
{
	start_decoys(IDLE_POOL | TICKER);
	for (int page = 0; page < 25; page++) {
		auto profile = std::async(std::launch::async, load_profile);
		auto products = std::async(std::launch::async, rank_products);
		auto banner = std::async(std::launch::async, pick_banner);
		int parts = profile.get();
		parts += products.get();
		parts += banner.get();
		check(parts == 6);
	}
	stop_decoys();
}
