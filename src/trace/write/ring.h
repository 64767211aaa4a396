/*
 * The flight recorder's memory: the newest segments, already compressed. A snapshot shares blocks
 * with the ring, so taking one copies nothing, and another thread can save it while events go on.
 */
#pragma once

#include <stdatomic.h>

#include "base/text.h"
#include "base/vec.h"
#include "trace/format.h"

struct kept_block {
	atomic_uint users;
	VEC(uint32_t) stacks; /* that it mentions, each once */
	struct block_header header;
	char payload[];
};
typedef VEC(struct kept_block *) kept_blocks;

struct ring {
	uint64_t limit;
	kept_blocks blocks;
	uint64_t events_size;
	atomic_bool held; /* a snapshot is about to be taken, so the oldest blocks may be wanted */
};

static inline size_t kept_size(const struct kept_block *block)
{
	return sizeof(block->header) + block->header.stored_size;
}

static inline bool opens_segment(const struct kept_block *block)
{
	return block->header.flags & BLOCK_OPENS_SEGMENT;
}

/* These two are false when memory runs out. */
bool ring_add(struct ring *ring, const struct text *block, const uint32_t *stacks, size_t count);
/* Shares the blocks up to `time`, and a few more. */
bool ring_share(const struct ring *ring, uint64_t time, kept_blocks *out);
void kept_blocks_free(kept_blocks *blocks);
