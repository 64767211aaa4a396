/* A bounded queue of job numbers. It has no items: producers and consumers only count. */
#pragma once

#include "cause.h"

struct queue {
	pthread_mutex_t mutex;
	pthread_cond_t not_empty, not_full;
	int length, capacity;
	bool closed;
};

#define QUEUE_OF(capacity)                                                                        \
	{                                                                                         \
		PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, \
			capacity, false                                                           \
	}

static inline void queue_put(struct queue *queue)
{
	lock_mutex(&queue->mutex);
	while (queue->length == queue->capacity)
		pthread_cond_wait(&queue->not_full, &queue->mutex);
	queue->length++;
	pthread_cond_signal(&queue->not_empty);
	unlock_mutex(&queue->mutex);
}

/* Returns false once the queue is closed and empty. */
static inline bool queue_take(struct queue *queue)
{
	lock_mutex(&queue->mutex);
	while (!queue->length && !queue->closed)
		pthread_cond_wait(&queue->not_empty, &queue->mutex);
	bool taken = queue->length > 0;
	queue->length -= taken;
	pthread_cond_signal(&queue->not_full);
	unlock_mutex(&queue->mutex);
	return taken;
}

static inline void queue_close(struct queue *queue)
{
	lock_mutex(&queue->mutex);
	queue->closed = true;
	pthread_cond_broadcast(&queue->not_empty);
	unlock_mutex(&queue->mutex);
}
