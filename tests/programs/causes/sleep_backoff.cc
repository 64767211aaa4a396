/*
 * An uploader backs off after every fifth chunk, while a background thread burns a core.
 *
 * Cause: sleep in Uploader::back_off
 */
#include <thread>

#include "cause.h"

class Uploader
{
      public:
	void send(int chunk)
	{
		compute_us(1500);
		if (!FIXED && chunk % 5 == 0)
			back_off();
	}

      private:
	void back_off()
	{
		std::this_thread::sleep_for(std::chrono::milliseconds(10 << retries++ % 3));
	}

	int retries = 0;
};

int main()
{
	start_decoys(IDLE_POOL | TICKER | BYSTANDER);
	std::thread sender([] {
		Uploader uploader;
		for (int chunk = 0; chunk < 65; chunk++)
			uploader.send(chunk);
	});
	sender.join();
	stop_decoys();
}
