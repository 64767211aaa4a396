#include "trace/write/segments.h"

enum {
	/* A window's context is found by reading from its segment's start, so segments are short,
	 */
	SEGMENT_EVENTS = 1 << 20,
	/* but not so short that checkpoints take more than one part in this many. */
	CHECKPOINT_RATIO = 8,
	/* A thread has a few more events after task.exit, so it is forgotten only some time later.
	 */
	EXITED_THREADS_KEPT = 1 << 15,
	LONGEST_RUN =
		256, /* so that its rows stay in the first-level cache from column to column */
};

static const struct weft_thread no_thread;

struct weft_error *segments_open(struct segments *segments, struct definitions *definitions,
				 const struct writer_options *options)
{
	segments->definitions = definitions;
	context_init(&segments->context);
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
	if (segments->checkpoint_size)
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
	return !segments->checkpoint_size ||
	       (segments->event_count >= SEGMENT_EVENTS &&
		segments->events_size >= segments->checkpoint_size * CHECKPOINT_RATIO);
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
	for (; count < LONGEST_RUN && row < end && alike(&row->head, &first->head); count++)
		row = (const struct row *)&row->cells[cell_count];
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
	if (batch->rows_end == batch->buffer)
		return definitions_write(segments->definitions, &segments->appender);
	if (batch->context)
		return add_rows(segments, batch) ? NULL : error_no_memory();

	if (segment_is_due(segments))
		TRY(open_segment(segments));
	if (!add_rows(segments, batch))
		return error_no_memory();
	struct block_header header = segments->encoder.header;
	header.kind = BLOCK_EVENTS;
	segments->time = header.last_time;
	segments->event_count += header.events;
	return write_block(segments, header, &segments->events_size);
}

struct weft_error *segments_finish(struct segments *segments, uint64_t end)
{
	if (!segments->checkpoint_size)
		TRY(open_segment(segments));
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
}
