/*
 * Three stages are joined by bounded queues. The first and last wait most; the middle one limits.
 *
 * Cause: cpu in transcode_frame
 */
#include "queue.h"

static struct queue decoded = QUEUE_OF(4), transcoded = QUEUE_OF(4);

static void transcode_frame(void)
{
	compute_us(FIXED ? 50 : 1300);
}

static void *demux_stage(void *unused)
{
	for (int frame = 0; frame < 300; frame++) {
		compute_us(200);
		queue_put(&decoded);
	}
	queue_close(&decoded);
	return unused;
}

static void *transcode_stage(void *unused)
{
	while (queue_take(&decoded)) {
		transcode_frame();
		queue_put(&transcoded);
	}
	queue_close(&transcoded);
	return unused;
}

static void mux_stage(void)
{
	while (queue_take(&transcoded)) {
		compute_us(250);
		count_metrics(50);
	}
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	pthread_t demuxer = spawn(demux_stage, NULL);
	pthread_t transcoder = spawn(transcode_stage, NULL);
	mux_stage();
	join_thread(demuxer);
	join_thread(transcoder);
	stop_decoys();
}
