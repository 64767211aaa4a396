/*
 * The main thread hands blocks to a writer and stalls on the full queue, because the writer's file
 * was opened for synchronous writes.
 *
 * Cause: io in store_block
 * Resource: archive
 */
#include "queue.h"

static struct queue blocks = QUEUE_OF(8);

static void store_block(int archive)
{
	static const char block[4096] = "block";
	check(write(archive, block, sizeof(block)) == sizeof(block));
}

static void *writer(void *unused)
{
	int archive = scratch_file("archive", FIXED ? 0 : O_SYNC);
	while (queue_take(&blocks))
		store_block(archive);
	check(fsync(archive) == 0);
	return unused;
}

static void encrypt_block(void)
{
	compute_us(40);
}

int main(void)
{
	start_decoys(IDLE_POOL);
	pthread_t thread = spawn(writer, NULL);
	for (int i = 0; i < 1200; i++) {
		encrypt_block();
		queue_put(&blocks);
	}
	queue_close(&blocks);
	join_thread(thread);
	stop_decoys();
}
