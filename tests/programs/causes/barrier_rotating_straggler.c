/*
 * Trainers take turns to write the checkpoint, so over the run every thread does the same work and
 * waits equally long.
 *
 * Cause: barrier in pack_checkpoint
 * Resource: epoch_done
 */
#include "cause.h"

enum {
	TRAINERS = 3
};

static pthread_barrier_t epoch_done;

__attribute__((noinline)) static void train_batch(void)
{
	compute_us(1000);
}

__attribute__((noinline)) static void pack_checkpoint(void)
{
	compute_us(FIXED ? 0 : 7000);
}

static void *trainer(void *index)
{
	for (int epoch = 0; epoch < 45; epoch++) {
		if (epoch % TRAINERS == *(int *)index)
			pack_checkpoint();
		train_batch();
		pthread_barrier_wait(&epoch_done);
	}
	return NULL;
}

int main(void)
{
	check(pthread_barrier_init(&epoch_done, NULL, TRAINERS) == 0);
	start_decoys(IDLE_POOL);
	run_threads(TRAINERS, trainer);
	stop_decoys();
}
