/*
 * A task returns early without setting the promise that the main thread waits on.
 *
 * Cause: hang in Download::result
 * Record: --duration 1s
 */
#include <future>

#include "cause.h"

class Download
{
      public:
	void run(bool reachable)
	{
		compute_us(15000);
		if (reachable)
			size.set_value(1);
	}

	int result()
	{
		return size.get_future().get();
	}

      private:
	std::promise<int> size;
};

int main()
{
	start_decoys(IDLE_POOL | TICKER);
	Download download;
	std::thread(&Download::run, &download, false).detach();
	return download.result();
}
