/*
 * The thread that is last at the barrier uses the least CPU: it waits for a slow sensor.
 *
 * Cause: barrier in read_sensor
 * Resource: frame_ready
 */
#include "cause.h"

static pthread_barrier_t frame_ready;

static void read_sensor(void)
{
	if (!FIXED)
		sleep_us(10000);
	compute_us(50);
}

static void filter_image(void)
{
	compute_us(1200);
}

static void *fuse_frames(void *index)
{
	for (int frame = 0; frame < 40; frame++) {
		if (*(int *)index == 0)
			read_sensor();
		else
			filter_image();
		pthread_barrier_wait(&frame_ready);
	}
	return NULL;
}

int main(void)
{
	check(pthread_barrier_init(&frame_ready, NULL, 4) == 0);
	start_decoys(IDLE_POOL | TICKER);
	run_threads(4, fuse_frames);
	stop_decoys();
}
