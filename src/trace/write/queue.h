/*
 * Hands batches to a background thread, which feeds them to `segments`. When all the batches are in
 * use the caller waits, so memory is bounded however slow the disk is.
 */
#pragma once

#include "trace/write/segments.h"

enum {
	MAX_BATCHES = 8
};

struct queue {
	struct segments *segments;
	pthread_t thread;
	bool started;
	bool threadless; /* the caller does the work, as when no thread can be started */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	struct batch *waiting[MAX_BATCHES];
	size_t submitted;
	size_t done;
	struct batch *spare[MAX_BATCHES];
	size_t spare_count;
	size_t batch_count;
	bool stopping;
	struct weft_error *error;
};

/* Gives the first batch, or NULL if memory ran out. */
struct batch *queue_open(struct queue *queue, struct segments *segments, bool threadless);
/* Takes a batch and gives an empty one. */
struct batch *queue_submit(struct queue *queue, struct batch *batch);
/* Waits until the background thread is idle. The caller may then use `segments` itself. */
void queue_drain(struct queue *queue);
/* Hands over the background thread's failure, if it has had one. */
struct weft_error *queue_take_error(struct queue *queue);
/* Frees the caller's batch too. */
void queue_close(struct queue *queue, struct batch *batch);
