/*
 * Compresses payloads into blocks, and appends blocks to a file. The file is only ever appended
 * to, so it can be read at any moment, and may be a pipe.
 */
#pragma once

#include <zstd.h>

#include "base/error.h"
#include "base/text.h"
#include "trace/format.h"

/* All zeros is a new one. */
struct packer {
	ZSTD_CCtx *zstd;
	struct text block; /* the header and the payload of the last block made */
};

/* Makes a block of the parts. The header needs its kind, and its times and counts if it has any. */
struct weft_error *packer_pack(struct packer *packer, struct block_header header,
			       const struct text *parts, size_t count);
void packer_free(struct packer *packer);

struct appender {
	int fd; /* -1 to write nothing, and only learn the size */
	char *path;
	struct file_header header; /* written with the first block; `wall` may change until then */
	uint64_t size;
	struct text index; /* where the last index block is, then the headers written since */
	struct packer packer;
};

/* The header needs its `wall` and `start`. appender_free() must follow even if this fails. */
struct weft_error *appender_open(struct appender *appender, int fd, const char *path,
				 struct file_header header);
/* Writes a block that a packer has made. */
struct weft_error *appender_write(struct appender *appender, const char *block, size_t size);
struct weft_error *appender_pack(struct appender *appender, enum block_kind kind,
				 const struct text *payload);
/* Writes the index and the end mark. */
struct weft_error *appender_finish(struct appender *appender, uint64_t end);
void appender_free(struct appender *appender);
