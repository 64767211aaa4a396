#include "trace/write/queue.h"

#include <signal.h>

static struct batch *new_batch(struct queue *queue)
{
	struct batch *batch = calloc(1, sizeof(*batch));
	if (batch) {
		batch_clear(batch);
		queue->batch_count++;
	}
	return batch;
}

struct batch *queue_open(struct queue *queue, struct segments *segments, bool threadless)
{
	*queue = (struct queue){ .segments = segments,
				 .threadless = threadless,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	return new_batch(queue);
}

/* Called with the lock held. After a failure nothing more is written, lest it follow a
 * torn block. */
static void do_oldest(struct queue *queue)
{
	struct batch *batch = queue->waiting[queue->done % MAX_BATCHES];
	struct segments *segments = queue->segments;
	pthread_mutex_unlock(&queue->lock);
	struct weft_error *error = segments ? segments_add(segments, batch) : NULL;
	batch_clear(batch);
	pthread_mutex_lock(&queue->lock);
	if (error) {
		queue->error = error;
		queue->segments = NULL;
	}
	queue->spare[queue->spare_count++] = batch;
	queue->done++;
	pthread_cond_broadcast(&queue->changed);
}

static void *work(void *argument)
{
	struct queue *queue = argument;
	pthread_mutex_lock(&queue->lock);
	while (!queue->stopping) {
		if (queue->done == queue->submitted)
			pthread_cond_wait(&queue->changed, &queue->lock);
		else
			do_oldest(queue);
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

/* The thread takes no signals: they are for the caller's threads. */
static bool start(struct queue *queue)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	queue->started = pthread_create(&queue->thread, NULL, work, queue) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (queue->started)
		pthread_setname_np(queue->thread, "weft-writer");
	return queue->started;
}

struct batch *queue_submit(struct queue *queue, struct batch *batch)
{
	pthread_mutex_lock(&queue->lock);
	queue->waiting[queue->submitted++ % MAX_BATCHES] = batch;
	if (queue->threadless || (!queue->started && !start(queue)))
		do_oldest(queue);
	pthread_cond_broadcast(&queue->changed);

	batch = !queue->spare_count && queue->batch_count < MAX_BATCHES ? new_batch(queue) : NULL;
	while (!batch && !queue->spare_count)
		pthread_cond_wait(&queue->changed, &queue->lock);
	batch = batch ?: queue->spare[--queue->spare_count];
	pthread_mutex_unlock(&queue->lock);
	return batch;
}

void queue_drain(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->done != queue->submitted)
		pthread_cond_wait(&queue->changed, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
}

struct weft_error *queue_take_error(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	struct weft_error *error = TAKE(queue->error);
	pthread_mutex_unlock(&queue->lock);
	return error;
}

static void free_batch(struct batch *batch)
{
	if (batch)
		vec_free(&batch->new_threads);
	free(batch);
}

void queue_close(struct queue *queue, struct batch *batch)
{
	queue_drain(queue);
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_broadcast(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	if (queue->started)
		pthread_join(queue->thread, NULL);
	free_batch(batch);
	while (queue->spare_count)
		free_batch(queue->spare[--queue->spare_count]);
	error_free(queue->error);
}
