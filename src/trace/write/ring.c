#include "trace/write/ring.h"

#include "base/map.h"

/* How far the ring may outgrow its limit while it is held. */
#define HELD_ALLOWANCE (32 << 20)
/* A snapshot gives at most one part in this many to what followed its trigger. */
#define AFTERMATH_SHARE 8

static void release(struct kept_block *block)
{
	/* Whoever comes last must see the others' reads as done. */
	if (atomic_fetch_sub_explicit(&block->users, 1, memory_order_acq_rel) == 1) {
		vec_free(&block->stacks);
		free(block);
	}
}

static bool list_stacks(struct kept_block *block, const uint32_t *stacks, size_t count)
{
	struct map listed = { 0 };
	bool ok = true;
	for (size_t i = 0; ok && i < count; i++) {
		if (!map_get(&listed, stacks[i]))
			ok = map_put(&listed, stacks[i], true) &&
			     vec_push(&block->stacks, stacks[i]);
	}
	map_free(&listed);
	return ok;
}

/* False if the oldest is all that there is. */
static bool evict_segment(struct ring *ring)
{
	struct kept_block **blocks = ring->blocks.items;
	size_t count = 1;
	while (count < ring->blocks.count && !opens_segment(blocks[count]))
		count++;
	if (count >= ring->blocks.count)
		return false;
	for (size_t i = 0; i < count; i++) {
		if (blocks[i]->header.kind == BLOCK_EVENTS)
			ring->events_size -= kept_size(blocks[i]);
		release(blocks[i]);
	}
	ring->blocks.count -= count;
	memmove(blocks, blocks + count, ring->blocks.count * sizeof(*blocks));
	return true;
}

bool ring_add(struct ring *ring, const struct text *bytes, const uint32_t *stacks, size_t count)
{
	struct kept_block *block = calloc(1, offsetof(struct kept_block, header) + bytes->length);
	if (!block)
		return false;
	atomic_init(&block->users, 1);
	memcpy((char *)block + offsetof(struct kept_block, header), bytes->data, bytes->length);
	if (!list_stacks(block, stacks, count) || !vec_push(&ring->blocks, block)) {
		release(block);
		return false;
	}
	if (block->header.kind != BLOCK_EVENTS)
		return true;
	ring->events_size += bytes->length;
	/* The flag guards no data: seeing it late only lets one more segment go. */
	bool held = atomic_load_explicit(&ring->held, memory_order_relaxed);
	while (ring->events_size > ring->limit + (held ? HELD_ALLOWANCE : 0) && evict_segment(ring))
		continue;
	return true;
}

bool ring_share(const struct ring *ring, uint64_t time, kept_blocks *out)
{
	uint64_t aftermath = 0;
	vec_each(block, &ring->blocks) {
		const struct block_header *header = &(*block)->header;
		if (header->kind == BLOCK_EVENTS && header->first_time > time)
			aftermath += kept_size(*block);
		if (aftermath > ring->limit / AFTERMATH_SHARE)
			break;
		if (!vec_push(out, *block))
			return false;
		/* The ring's own share keeps the block alive meanwhile. */
		atomic_fetch_add_explicit(&(*block)->users, 1, memory_order_relaxed);
	}
	return true;
}

void kept_blocks_free(kept_blocks *blocks)
{
	vec_each(block, blocks)
		release(*block);
	vec_free(blocks);
}
