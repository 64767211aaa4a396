#include "trace/write/encoder.h"

#include "trace/vocabulary.h"

/* Columns keep their buffers from block to block, up to this much in all. */
#define MAX_SPARE_SIZE (2 << 20)

static void free_columns(struct encoder *encoder)
{
	vec_each(column, &encoder->columns)
		text_free(column);
	vec_free(&encoder->columns);
}

static void forget_lanes(struct encoder *encoder)
{
	map_free(&encoder->lane_numbers);
	map_free(&encoder->thread_numbers);
	map_free(&encoder->first_columns);
}

void encoder_begin(struct encoder *encoder, uint64_t time)
{
	size_t spare = 0;
	vec_each(column, &encoder->columns) {
		column->length = 0;
		spare += column->capacity;
	}
	if (spare > MAX_SPARE_SIZE)
		free_columns(encoder);
	forget_lanes(encoder);
	encoder->header = (struct block_header){ .first_time = time, .last_time = time };
	encoder->stacks.count = encoder->lanes.count = encoder->previous.count = 0;
	encoder->thread_table.length = encoder->lane_table.length = 0;
	memset(encoder->recent_stacks, 0, sizeof(encoder->recent_stacks));
	encoder->lane = NULL;
	encoder->column_count = FIRST_FIELD_COLUMN;
	encoder->failed = !vec_cover(&encoder->columns, FIRST_FIELD_COLUMN);
}

static uint32_t thread_number(struct encoder *encoder, const struct weft_thread *thread)
{
	uint32_t number = map_get(&encoder->thread_numbers, thread->index);
	if (number || !thread->index)
		return number;
	number = encoder->thread_numbers.count + 1;
	encoder->failed |= !map_put(&encoder->thread_numbers, thread->index, number);
	struct text *table = &encoder->thread_table;
	put_varint(table, thread->index);
	put_varint(table, thread->host);
	put_varint(table, (uint32_t)thread->pid);
	put_varint(table, (uint32_t)thread->tid);
	put_varint(table, thread->started);
	return number;
}

static uint32_t first_column(struct encoder *encoder, const struct weft_type *type)
{
	uint32_t first = map_get(&encoder->first_columns, type->index);
	if (first)
		return first;
	first = encoder->column_count;
	encoder->column_count += type->field_count;
	encoder->failed |= !map_put(&encoder->first_columns, type->index, first) ||
			   !vec_cover(&encoder->columns, encoder->column_count);
	return first;
}

static __attribute__((noinline)) struct encoder_lane *
add_lane(struct encoder *encoder, const struct weft_event *event, uint64_t key)
{
	struct encoder_lane lane = {
		.key = key,
		.number = encoder->lanes.count,
		.first_column = first_column(encoder, event->type),
		.first_cell = encoder->previous.count,
		.cpu = NO_CPU,
	};
	put_varint(&encoder->lane_table, event->type->index);
	put_varint(&encoder->lane_table, thread_number(encoder, event->thread));
	encoder->failed =
		encoder->failed || !vec_push(&encoder->lanes, lane) ||
		!vec_cover(&encoder->previous, lane.first_cell + event->type->field_count + 1) ||
		!map_put(&encoder->lane_numbers, key, lane.number + 1);
	return encoder->failed ? NULL : vec_last(&encoder->lanes);
}

static inline struct encoder_lane *find_lane(struct encoder *encoder,
					     const struct weft_event *event)
{
	uint64_t key = map_pair(event->type->index, event->thread->index);
	struct encoder_lane *last = encoder->lane;
	if (likely(last && encoder->lanes.items[last->follower].key == key))
		return &encoder->lanes.items[last->follower];
	uint32_t number = map_get(&encoder->lane_numbers, key);
	if (!number)
		return add_lane(encoder, event, key);
	if (last)
		last->follower = number - 1;
	return &encoder->lanes.items[number - 1];
}

static inline void mention_stack(struct encoder *encoder, uint32_t stack)
{
	uint32_t *recent = &encoder->recent_stacks[stack % RECENT_STACKS];
	if (likely(!stack || *recent == stack))
		return;
	*recent = stack;
	encoder->failed |= !vec_push(&encoder->stacks, stack);
}

static void put_value(struct text *column, const struct weft_bytes *value,
		      const struct weft_bytes *previous)
{
	if (previous && previous->size == value->size &&
	    memcmp(previous->data, value->data, value->size) == 0) {
		put_varint(column, 0);
		return;
	}
	put_varint(column, value->size + 1);
	text_append(column, value->data, value->size);
}

static __attribute__((noinline)) void put_cell(struct encoder *encoder, struct text *column,
					       enum coding coding, union weft_cell cell,
					       union weft_cell previous)
{
	switch (coding) {
	case CODING_FLOAT:
		put_varint(column, __builtin_bswap64(cell.u ^ previous.u));
		break;
	case CODING_STACK:
		put_varint(column, (uint32_t)cell.u);
		if (cell.u != previous.u)
			mention_stack(encoder, cell.u);
		break;
	default:
		put_value(column, cell.bytes, previous.bytes);
	}
}

void encoder_add(struct encoder *encoder, const struct weft_event *event)
{
	const struct stored_type *stored = stored_type_of(event->type);
	struct encoder_lane *lane = encoder->lane = find_lane(encoder, event);
	if (unlikely(!lane))
		return;

	struct text *columns = encoder->columns.items;
	bool moved = event->cpu != lane->cpu || event->stack != lane->stack;
	put_varint(&columns[COLUMN_LANE], lane->number * 2 + moved);
	put_varint(&columns[COLUMN_TIME], event->time - encoder->header.last_time);
	encoder->header.last_time = event->time;
	encoder->header.events++;
	if (moved) {
		lane->cpu = event->cpu;
		lane->stack = event->stack;
		put_varint(&columns[COLUMN_CPU], (uint32_t)(event->cpu + 1));
		put_varint(&columns[COLUMN_STACK], event->stack);
		mention_stack(encoder, event->stack);
	}

	const union weft_cell *cells = event->cells;
	union weft_cell *previous = &encoder->previous.items[lane->first_cell];
	const uint8_t *codings = stored->codings;
	columns += lane->first_column;
	for (uint32_t i = 0, count = stored->type.field_count; i < count; i++) {
		union weft_cell cell = cells[i], before = previous[i];
		previous[i] = cell;
		uint64_t base = codings[i] == CODING_DELTA ? before.u : 0;
		if (likely(codings[i] == CODING_DELTA || codings[i] == CODING_PLAIN))
			put_varint(&columns[i], zigzag(cell.u - base));
		else
			put_cell(encoder, &columns[i], codings[i], cell, before);
	}
	if (unlikely(stored->type.builtin == EV_weft_lost))
		encoder->header.lost += ((const struct ev_weft_lost *)cells)->count;
}

/* Codes words that lie `stride` bytes apart, each against the one before. */
static inline void put_deltas(struct text *column, const void *words, size_t stride, size_t count,
			      uint64_t *previous, bool rising)
{
	if (!text_reserve(column, count * MAX_VARINT_SIZE))
		return;
	char *out = column->data + column->length;
	uint64_t before = *previous;
	for (const char *at = words; count--; at += stride) {
		uint64_t word = *(const uint64_t *)at;
		out = store_varint(out, rising ? word - before : zigzag(word - before));
		before = word;
	}
	*previous = before;
	column->length = out - column->data;
}

void encoder_add_run(struct encoder *encoder, const struct row *rows, size_t count,
		     uint32_t cell_count)
{
	const struct encoder_lane *lane = encoder->lane;
	struct text *columns = encoder->columns.items, *lanes = &columns[COLUMN_LANE];
	if (!lane || !text_reserve(lanes, count * MAX_VARINT_SIZE))
		return;
	char *out = lanes->data + lanes->length;
	for (size_t i = 0, number = lane->number; i < count; i++)
		out = store_varint(out, number * 2);
	lanes->length = out - lanes->data;
	encoder->header.events += count;

	size_t stride = sizeof(*rows) + cell_count * sizeof(*rows->cells);
	put_deltas(&columns[COLUMN_TIME], &rows->head.time, stride, count,
		   &encoder->header.last_time, true);
	for (uint32_t i = 0; i < cell_count; i++)
		put_deltas(&columns[lane->first_column + i], &rows->cells[i], stride, count,
			   &encoder->previous.items[lane->first_cell + i].u, false);
}

bool encoder_end(struct encoder *encoder)
{
	if (encoder->failed || encoder->thread_table.failed || encoder->lane_table.failed)
		return false;
	struct text *columns = encoder->columns.items;
	struct text *tables = &columns[COLUMN_TABLES];
	put_varint(tables, encoder->thread_numbers.count);
	text_append(tables, encoder->thread_table.data, encoder->thread_table.length);
	put_varint(tables, encoder->lanes.count);
	text_append(tables, encoder->lane_table.data, encoder->lane_table.length);
	for (uint32_t i = COLUMN_LANE; i < encoder->column_count; i++) {
		put_varint(tables, columns[i].length);
		tables->failed |= columns[i].failed;
	}
	return !tables->failed;
}

void encoder_free(struct encoder *encoder)
{
	free_columns(encoder);
	forget_lanes(encoder);
	vec_free(&encoder->stacks);
	vec_free(&encoder->lanes);
	vec_free(&encoder->previous);
	text_free(&encoder->thread_table);
	text_free(&encoder->lane_table);
}
