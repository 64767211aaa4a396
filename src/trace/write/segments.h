/*
 * The writer's background work: puts a batch in order, encodes it as a block, and groups blocks
 * into segments that each open with a checkpoint. One thread at a time uses it.
 */
#pragma once

#include "trace/context.h"
#include "trace/write/batch.h"
#include "trace/write/definitions.h"
#include "trace/write/encoder.h"
#include "trace/write/rotation.h"
#include "trace/write/snapshot.h"

struct segments {
	struct definitions *definitions;
	struct appender appender;
	struct ring ring; /* takes the blocks instead, if it has a limit */
	struct rotation rotation;
	uint64_t file_events_size;
	struct writer_watcher ended;
	uint64_t time; /* of the newest event written */

	/* The open segment. It has no checkpoint yet while checkpoint_size is 0. */
	uint64_t checkpoint_size;
	uint64_t events_size;
	uint64_t event_count;

	struct map threads;
	VEC(uint32_t) exited; /* a ring of the threads that are next to be forgotten */
	size_t exit_count;

	struct context context;
	struct encoder encoder;
	struct packer packer;
};

/* segments_free() must follow even if this fails. */
struct weft_error *segments_open(struct segments *segments, struct definitions *definitions,
				 const struct writer_options *options);
struct weft_error *segments_add(struct segments *segments, const struct batch *batch);
/* As writer_snapshot(), with times from the start. */
struct snapshot *segments_snapshot(struct segments *segments, uint64_t time, uint64_t end);
void segments_show(struct segments *segments, struct writer_watcher watcher,
		   const struct weft_event *began, uint64_t time);
struct weft_error *segments_finish(struct segments *segments, uint64_t end);
void segments_free(struct segments *segments);
