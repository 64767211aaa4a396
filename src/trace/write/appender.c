#include "trace/write/appender.h"

#include <errno.h>

enum {
	/* A column this long gets an entropy table of its own. */
	LONG_COLUMN = 1024,
	BLOCKS_AN_INDEX = 4096,
};

static bool start_frame(struct packer *packer, size_t size)
{
	if (!packer->zstd) {
		packer->zstd = ZSTD_createCCtx();
		if (!packer->zstd)
			return false;
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_minMatch, 7);
	}
	ZSTD_CCtx_reset(packer->zstd, ZSTD_reset_session_only);
	return !ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(packer->zstd, size));
}

static bool compress(struct packer *packer, const struct text *part, ZSTD_EndDirective then)
{
	struct text *block = &packer->block;
	ZSTD_inBuffer in = { part->data, part->length, 0 };
	size_t pending;
	do {
		if (!text_reserve(block, ZSTD_CStreamOutSize()))
			return false;
		ZSTD_outBuffer out = { block->data, block->capacity - 1, block->length };
		pending = ZSTD_compressStream2(packer->zstd, &out, &in, then);
		if (ZSTD_isError(pending))
			return false;
		block->length = out.pos;
	} while (in.pos < in.size || (pending && then != ZSTD_e_continue));
	return true;
}

static void seal(struct block_header *header, const void *payload, size_t stored_size)
{
	header->magic = BLOCK_MAGIC;
	header->stored_size = stored_size;
	header->payload_checksum = XXH3_64bits(payload, stored_size);
	header->checksum = block_header_checksum(header);
}

struct weft_error *packer_pack(struct packer *packer, struct block_header header,
			       const struct text *parts, size_t count)
{
	header.flags |= BLOCK_COMPRESSED;
	bool ok = true;
	for (size_t i = 0; i < count; i++) {
		header.size += parts[i].length;
		ok &= !parts[i].failed;
	}
	struct text *block = &packer->block;
	block->length = 0;
	text_append(block, &header, sizeof(header));
	ok = ok && start_frame(packer, header.size);
	for (size_t i = 0; ok && i + 1 < count; i++) {
		bool boundary = MAX(parts[i].length, parts[i + 1].length) >= LONG_COLUMN;
		ok = compress(packer, &parts[i], boundary ? ZSTD_e_flush : ZSTD_e_continue);
	}
	if (!ok || !compress(packer, &parts[count - 1], ZSTD_e_end))
		return error_no_memory();
	seal(&header, block->data + sizeof(header), block->length - sizeof(header));
	memcpy(block->data, &header, sizeof(header));
	return NULL;
}

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->zstd);
	text_free(&packer->block);
}

static struct weft_error *write_all(struct appender *appender, const void *bytes, size_t size)
{
	for (size_t done = 0; appender->fd >= 0 && done < size;) {
		ssize_t written = write(appender->fd, (const char *)bytes + done, size - done);
		if (written < 0 && errno != EINTR)
			return error_from_errno("cannot write %s", appender->path);
		done += MAX(written, 0);
	}
	appender->size += size;
	return NULL;
}

static void start_index(struct appender *appender, uint64_t previous_offset)
{
	appender->index.length = 0;
	text_append(&appender->index, &previous_offset, sizeof(previous_offset));
}

struct weft_error *appender_open(struct appender *appender, int fd, const char *path,
				 struct file_header header)
{
	*appender = (struct appender){ .fd = fd,
				       .header = header,
				       .path = strdup(path ?: "the trace") };
	if (!appender->path)
		return error_no_memory();
	start_index(appender, 0);
	return NULL;
}

static struct weft_error *write_header(struct appender *appender)
{
	struct file_header *header = &appender->header;
	memcpy(header->magic, FILE_MAGIC, sizeof(header->magic));
	header->version = FORMAT_VERSION;
	header->checksum = file_header_checksum(header);
	return write_all(appender, header, sizeof(*header));
}

static struct weft_error *write_index(struct appender *appender)
{
	struct packer *packer = &appender->packer;
	TRY(packer_pack(packer, (struct block_header){ .kind = BLOCK_INDEX }, &appender->index, 1));
	start_index(appender, appender->size);
	return write_all(appender, packer->block.data, packer->block.length);
}

struct weft_error *appender_write(struct appender *appender, const char *block, size_t size)
{
	if (!appender->size)
		TRY(write_header(appender));
	TRY(write_all(appender, block, size));
	text_append(&appender->index, block, sizeof(struct block_header));
	bool full = appender->index.length >= BLOCKS_AN_INDEX * sizeof(struct block_header);
	return full ? write_index(appender) : NULL;
}

struct weft_error *appender_pack(struct appender *appender, enum block_kind kind,
				 const struct text *payload)
{
	struct packer *packer = &appender->packer;
	TRY(packer_pack(packer, (struct block_header){ .kind = kind }, payload, 1));
	return appender_write(appender, packer->block.data, packer->block.length);
}

struct weft_error *appender_finish(struct appender *appender, uint64_t end)
{
	struct {
		struct block_header header;
		struct end_mark mark;
	} last = {
		.header = { .kind = BLOCK_END, .size = sizeof(last.mark), .last_time = end },
		.mark.index_offset = appender->size,
	};
	TRY(write_index(appender));
	last.mark.own_offset = appender->size;
	seal(&last.header, &last.mark, sizeof(last.mark));
	return write_all(appender, &last, sizeof(last));
}

void appender_free(struct appender *appender)
{
	free(appender->path);
	text_free(&appender->index);
	packer_free(&appender->packer);
	*appender = (struct appender){ 0 };
}
