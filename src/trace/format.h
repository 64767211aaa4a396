/*
 * The bytes of a trace file, as docs/format.md specifies them: a header, then blocks, the last two
 * of which are an index and an end mark. These structs are the layout on disk.
 */
#pragma once

#include <xxhash.h>

#include "base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "trace files are little-endian");

#define FILE_MAGIC "\x89WEFT\r\n\x1a"
#define BLOCK_MAGIC 0x6b6c42f7
#define FORMAT_VERSION 1
#define MAX_TIME (UINT64_C(1) << 62)

/* The writer keeps within these limits, and the reader refuses what does not. */
enum {
	MAX_BLOCK_SIZE = 4 << 20, /* of a payload, stored or unpacked */
	MAX_BLOCK_EVENTS = 1 << 16,
	MAX_BLOCK_CELLS = 1 << 18, /* the fields of a block's lanes, together */
	MAX_DEFINITIONS_SIZE = 2 << 20,
	MAX_TYPES = 1 << 16,
	MAX_FIELDS = 255,	/* of an event or a struct */
	MAX_TYPE_FIELDS = 4096, /* at all depths together */
	MAX_NESTING = 8,
	MAX_NAME_SIZE = 255,
	MAX_VALUE_SIZE = UINT16_MAX,
	MAX_EVENT_SIZE = 256 << 10, /* of its strings, bytes and packed values together */
	MAX_STACK_DEPTH = 4096,
	MAX_STACK_NODES = 1 << 22,
	MAX_LOCATIONS = 1 << 22,
	MAX_INLINED = 64, /* frames at one location */
	MAX_HOSTS = 1 << 16,
};

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t features; /* bits that a reader must understand; none is defined */
	uint64_t wall;	   /* time 0 in nanoseconds since 1970, or 0 if that is unknown */
	uint64_t start;	   /* where this file begins; later than 0 if it is part of a recording */
	uint64_t checksum;
};

/* On disk: append, never renumber. */
enum block_kind {
	BLOCK_DEFINITIONS = 1,
	BLOCK_STACKS,
	BLOCK_CHECKPOINT,
	BLOCK_EVENTS,
	BLOCK_INDEX,
	BLOCK_END,
};

/* A reader refuses a file with an unknown flag in the low byte, and ignores one in the high. */
enum block_flag {
	BLOCK_COMPRESSED = 1 << 0,
	BLOCK_ESSENTIAL = 1 << 1, /* a reader that does not know the kind must not skip it */
	BLOCK_UNKNOWN_FLAGS = 0xfc,
	BLOCK_OPENS_SEGMENT = 1 << 8,
};

struct block_header {
	uint32_t magic;
	uint16_t kind;
	uint16_t flags;
	uint32_t stored_size;
	uint32_t size;
	uint64_t first_time;
	uint64_t last_time;
	uint64_t lost;
	uint64_t payload_checksum;
	uint32_t events;
	uint32_t checksum;
};

/* The payload of BLOCK_END, which is never compressed. */
struct end_mark {
	uint64_t index_offset;
	uint64_t own_offset;
};

_Static_assert(sizeof(struct file_header) == 40, "on disk");
_Static_assert(sizeof(struct block_header) == 56, "on disk");

/* Definitions and stacks are lists of records: a tag, a size and a body. Unknown tags are skipped.
 */
enum record_tag {
	RECORD_PROPERTY = 1,
	RECORD_TYPE,
	RECORD_LOCATION,
	RECORD_NODES,
};

/* Stacks form a tree. The id of a stack is that of its innermost node; these two are the roots. */
enum {
	ROOT_WHOLE,
	ROOT_CUT,
	FIRST_NODE,
};

struct stack_node {
	uint32_t caller;
	uint32_t location;
};

static inline uint64_t file_header_checksum(const struct file_header *header)
{
	return XXH3_64bits(header, offsetof(struct file_header, checksum));
}

static inline uint32_t block_header_checksum(const struct block_header *header)
{
	return XXH3_64bits(header, offsetof(struct block_header, checksum));
}
