#include "trace/write/segments.h"

enum {
	/* A window's context is found by reading from its segment's start, so segments
	 * are short, */
	SEGMENT_EVENTS = 1 << 20,
	/* but not so short that checkpoints take more than one part in this many. */
	CHECKPOINT_RATIO = 8,
	/* A thread has a few more events after task.exit, so it is forgotten only some
	 * time later. */
	EXITED_THREADS_KEPT = 1 << 15,
	/* The flight recorder drops a segment at a time, so it has at least this many. */
	FLIGHT_SEGMENTS = 16,
	/* However large the checkpoint is, events get one part in this many of a rotated file. */
	LEAST_EVENTS_SHARE = 4,
	LONGEST_RUN =
		256, /* so that its rows stay in the first-level cache from column to column */
};

static const struct weft_thread no_thread;

void segments_show(struct segments *segments, struct writer_watcher watcher,
		   const struct weft_event *began, uint64_t time)
{
	if (watcher.see(watcher.context, began, time))
		atomic_store_explicit(&segments->ring.held, true, memory_order_relaxed);
}

static void show_ended(struct context *context, const struct weft_event *began, uint64_t time)
{
	struct segments *segments = CONTAINER_OF(context, struct segments, context);
	segments_show(segments, segments->ended, began, time);
}

struct weft_error *segments_open(struct segments *segments, struct definitions *definitions,
				 const struct writer_options *options)
{
	segments->definitions = definitions;
	segments->ring.limit = options->flight_size;
	segments->rotation.options = options->rotation;
	segments->ended = options->ended;
	context_init(&segments->context);
	segments->context.ended = options->ended.see ? show_ended : NULL;
	return appender_open(&segments->appender, options->fd, options->path,
			     (struct file_header){ .wall = options->wall });
}

static bool learn_threads(struct segments *segments, const struct batch *batch)
{
	vec_each(thread, &batch->new_threads) {
		struct weft_thread *copy = malloc(sizeof(*copy));
		if (!copy || !map_put_pointer(&segments->threads, thread->index, copy)) {
			free(copy);
			return false;
		}
		*copy = *thread;
	}
	return true;
}

static bool retire_thread(struct segments *segments, uint32_t id)
{
	size_t at = segments->exit_count++ % EXITED_THREADS_KEPT;
	if (!vec_cover(&segments->exited, at + 1))
		return false;
	uint32_t oldest = segments->exited.items[at];
	if (oldest != id) {
		free(map_get_pointer(&segments->threads, oldest));
		map_remove(&segments->threads, oldest);
	}
	segments->exited.items[at] = id;
	return true;
}

/* Writes what the encoder holds, after the definitions that it needs. Adds the size to *total. */
static struct weft_error *write_block(struct segments *segments, struct block_header header,
				      uint64_t *total)
{
	struct encoder *encoder = &segments->encoder;
	if (!encoder_end(encoder))
		return error_no_memory();
	TRY(packer_pack(&segments->packer, header, encoder->columns.items, encoder->column_count));
	const struct text *block = &segments->packer.block;
	*total += block->length;
	if (segments->ring.limit) {
		bool added = ring_add(&segments->ring, block, encoder->stacks.items,
				      encoder->stacks.count);
		return added ? NULL : error_no_memory();
	}
	definitions_require_stacks(segments->definitions, encoder->stacks.items,
				   encoder->stacks.count);
	TRY(definitions_write(segments->definitions, &segments->appender));
	return appender_write(&segments->appender, block->data, block->length);
}

static struct weft_error *write_checkpoint(struct segments *segments, const kept_events *events)
{
	struct block_header header = { .kind = BLOCK_CHECKPOINT,
				       .flags = BLOCK_OPENS_SEGMENT,
				       .first_time = segments->time,
				       .last_time = segments->time };
	size_t next = 0;
	do {
		encoder_begin(&segments->encoder, 0);
		for (size_t size = 0; next < events->count && size < BATCH_SIZE; next++) {
			encoder_add(&segments->encoder, &events->items[next]->event);
			size += events->items[next]->capacity;
		}
		header.events = segments->encoder.header.events;
		TRY(write_block(segments, header, &segments->checkpoint_size));
		header.flags = 0;
	} while (next < events->count);
	return NULL;
}

static struct weft_error *open_segment(struct segments *segments)
{
	if (segments->checkpoint_size && !segments->ring.limit)
		definitions_repeat(segments->definitions);
	segments->checkpoint_size = segments->events_size = segments->event_count = 0;
	kept_events events = { 0 };
	struct weft_error *error = context_list(&segments->context, &events)
					   ? write_checkpoint(segments, &events)
					   : error_no_memory();
	vec_free(&events);
	return error;
}

static bool segment_is_due(const struct segments *segments)
{
	uint64_t size = segments->events_size, checkpoint = segments->checkpoint_size;
	uint64_t flight = segments->ring.limit;
	return !checkpoint ||
	       (segments->event_count >= SEGMENT_EVENTS && size >= checkpoint * CHECKPOINT_RATIO) ||
	       (flight && size >= MAX(flight / FLIGHT_SEGMENTS, checkpoint / 2));
}

static struct weft_error *rotate_if_due(struct segments *segments)
{
	uint64_t size = segments->rotation.options.size;
	if (!size || segments->appender.size < size ||
	    segments->file_events_size < size / LEAST_EVENTS_SHARE)
		return NULL;
	segments->checkpoint_size = segments->file_events_size = 0;
	return rotation_turn(&segments->rotation, segments->definitions, &segments->appender,
			     segments->time);
}

static const struct row *next_row(const struct segments *segments, const struct row *row)
{
	uint32_t cell_count = segments->definitions->types[row->head.type]->cell_count;
	return (const struct row *)&row->cells[cell_count];
}

/* `event` is the one before, whose thread is likely to be this one's too. */
static inline bool add_row(struct segments *segments, const struct row *row,
			   struct weft_event *event)
{
	const struct event_head *head = &row->head;
	read_ahead(row);
	if (head->thread != event->thread->index)
		event->thread = map_get_pointer(&segments->threads, head->thread) ?: &no_thread;
	event->type = &segments->definitions->types[head->type]->type;
	event->time = head->time;
	event->cpu = head->cpu;
	event->stack = head->stack;
	event->cells = row->cells;
	if (!event->context)
		encoder_add(&segments->encoder, event);
	if (!context_heeds(&segments->context, event->type))
		return true;
	return context_add(&segments->context, event) &&
	       (event->type->builtin != EV_task_exit ||
		retire_thread(segments, event->thread->index));
}

static inline bool alike(const struct event_head *a, const struct event_head *b)
{
	const size_t start = offsetof(struct event_head, type);
	return memcmp((const char *)a + start, (const char *)b + start, sizeof(*a) - start) == 0;
}

/* Adds the rows that follow `first` and are like it, as a tight loop makes them. Gives the next. */
static inline const struct row *add_run(struct segments *segments, const struct row *first,
					const struct row *end)
{
	const struct stored_type *stored = segments->definitions->types[first->head.type];
	const uint32_t cell_count = stored->cell_count;
	const struct row *second = (const struct row *)&first->cells[cell_count], *row = second;
	if (stored->type.builtin || !stored->all_delta)
		return second;
	size_t count = 0;
	for (; count < LONGEST_RUN && row < end && alike(&row->head, &first->head); count++) {
		read_ahead(row);
		row = (const struct row *)&row->cells[cell_count];
	}
	if (count)
		encoder_add_run(&segments->encoder, second, count, cell_count);
	return row;
}

/* Rows of equal time stay in the order in which they were appended. */
static int by_time(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;
	return COMPARE((*a)->head.time, (*b)->head.time) ?: COMPARE(*a, *b);
}

static bool add_rows(struct segments *segments, const struct batch *batch)
{
	const struct row *row = (const struct row *)batch->buffer;
	const struct row *end = (const struct row *)batch->rows_end;
	struct weft_event event = { .thread = &no_thread, .context = batch->context };
	bool ok = true;
	if (!batch->disordered) {
		encoder_begin(&segments->encoder, row->head.time);
		for (; ok && row < end;
		     row = batch->context ? next_row(segments, row) : add_run(segments, row, end))
			ok = add_row(segments, row, &event);
		return ok;
	}

	VEC(const struct row *) rows = { 0 };
	for (; ok && row < end; row = next_row(segments, row))
		ok = vec_push(&rows, row);
	vec_sort(&rows, by_time);
	for (size_t i = 0; ok && i < rows.count; i++) {
		if (!i)
			encoder_begin(&segments->encoder, rows.items[0]->head.time);
		ok = add_row(segments, rows.items[i], &event);
	}
	vec_free(&rows);
	return ok;
}

struct weft_error *segments_add(struct segments *segments, const struct batch *batch)
{
	if (!learn_threads(segments, batch))
		return error_no_memory();
	TRY(rotation_settle(&segments->rotation, segments->definitions, false));
	if (batch->rows_end == batch->buffer)
		return segments->ring.limit
			       ? NULL
			       : definitions_write(segments->definitions, &segments->appender);
	if (batch->context)
		return add_rows(segments, batch) ? NULL : error_no_memory();

	TRY(rotate_if_due(segments));
	if (segment_is_due(segments))
		TRY(open_segment(segments));
	if (!add_rows(segments, batch))
		return error_no_memory();
	struct block_header header = segments->encoder.header;
	header.kind = BLOCK_EVENTS;
	segments->time = header.last_time;
	segments->event_count += header.events;
	TRY(write_block(segments, header, &segments->events_size));
	segments->file_events_size += segments->packer.block.length;
	return NULL;
}

struct snapshot *segments_snapshot(struct segments *segments, uint64_t time, uint64_t end)
{
	struct ring *ring = &segments->ring;
	atomic_store_explicit(&ring->held, false, memory_order_relaxed);
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	if (!snapshot || !ring_share(ring, time, &snapshot->blocks)) {
		snapshot_free(snapshot);
		return NULL;
	}
	snapshot->definitions = segments->definitions;
	snapshot->limit = ring->limit;
	snapshot->wall = segments->appender.header.wall;
	snapshot->end = MAX(end, segments->time);
	if (snapshot->blocks.count < ring->blocks.count)
		snapshot->end = ring->blocks.items[snapshot->blocks.count]->header.first_time;
	return snapshot;
}

static struct weft_error *land_flight(struct segments *segments, uint64_t end)
{
	struct snapshot *snapshot = segments_snapshot(segments, MAX_TIME, end);
	if (!snapshot)
		return error_no_memory();
	struct weft_error *error =
		snapshot_save(snapshot, segments->appender.fd, segments->appender.path, NULL);
	snapshot_free(snapshot);
	return error;
}

struct weft_error *segments_finish(struct segments *segments, uint64_t end)
{
	if (!segments->checkpoint_size)
		TRY(open_segment(segments));
	if (segments->ring.limit)
		return land_flight(segments, end);
	TRY(rotation_settle(&segments->rotation, segments->definitions, true));
	definitions_repeat(segments->definitions);
	TRY(definitions_write(segments->definitions, &segments->appender));
	return appender_finish(&segments->appender, MAX(end, segments->time));
}

void segments_free(struct segments *segments)
{
	map_each(entry, &segments->threads)
		free((void *)(uintptr_t)entry->value);
	map_free(&segments->threads);
	vec_free(&segments->exited);
	context_free(&segments->context);
	encoder_free(&segments->encoder);
	packer_free(&segments->packer);
	appender_free(&segments->appender);
	kept_blocks_free(&segments->ring.blocks);
	rotation_free(&segments->rotation);
}
