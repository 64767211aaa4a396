#include "trace/read/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/units.h"
#include "trace/read/scan.h"

enum {
	MAX_OPEN_FILES = 64,
	MAX_DAMAGE_NOTES = 100,
};

void file_note(struct trace_file *file, const char *format, ...)
{
	struct intern_table *damage = &file->loader->damage;
	if (damage->copies.count >= MAX_DAMAGE_NOTES) {
		intern_string(damage, "there is more damage, which is not listed");
		return;
	}
	SCOPED_TEXT message = { 0 };
	text_printf(&message, "%s: ", file->path);
	va_list args;
	va_start(args, format);
	text_vprintf(&message, format, args);
	va_end(args);
	intern_string(damage, text_string(&message));
}

static void note_block(struct trace_file *file, const struct block *block, const char *fault)
{
	static const char *const contents[] = {
		[BLOCK_DEFINITIONS] = "a copy of the event types",
		[BLOCK_STACKS] = "some stacks",
		[BLOCK_CHECKPOINT] = "a checkpoint",
		[BLOCK_INDEX] = "part of the index",
		[BLOCK_END] = "the end mark",
	};
	const struct block_header *header = &block->header;
	SCOPED_TEXT held = { 0 };
	if (header->kind == BLOCK_EVENTS) {
		uint64_t start = MIN(file->header.start, header->first_time);
		text_printf(&held, "%s events, from %s to %s", format_count(header->events).text,
			    format_time(header->first_time - start).text,
			    format_time(header->last_time - start).text);
	} else {
		const char *what =
			header->kind < COUNT_OF(contents) ? contents[header->kind] : NULL;
		text_puts(&held, what ?: "something that this weft does not use");
	}
	file_note(file, "the block at offset %" PRIu64 " is damaged (%s); it held %s",
		  block->offset, fault, text_string(&held));
}

void file_note_malformed(struct trace_file *file, const struct block *block)
{
	note_block(file, block, "it cannot be decoded");
}

/* O_NONBLOCK, so that a FIFO is refused rather than waited for. */
static int open_path(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct weft_error *file_read(struct trace_file *file, uint64_t offset, void *bytes, size_t size)
{
	SCOPED_FD own_fd = file->fd < 0 ? open_path(file->path) : -1;
	for (size_t done = 0; done < size;) {
		ssize_t got = MAX(file->fd, own_fd);
		if (got >= 0)
			got = pread(got, (char *)bytes + done, size - done, offset + done);
		if (got < 0 && errno != EINTR)
			return error_from_errno("cannot read %s", file->path);
		if (!got) {
			memset((char *)bytes + done, 0, size - done);
			break;
		}
		done += MAX(got, 0);
	}
	return NULL;
}

struct weft_error *file_unpack(struct trace_file *file, const struct block *block,
			       struct text *payload, bool *intact)
{
	struct loader *loader = file->loader;
	const struct block_header *header = &block->header;
	size_t whole = sizeof(*header) + header->stored_size;
	*intact = false;
	payload->length = 0;
	loader->zstd = loader->zstd ?: ZSTD_createDCtx();
	if (!loader->zstd || !text_reserve(&loader->stored, whole) ||
	    !text_reserve(payload, header->size))
		return error_no_memory();
	TRY(file_read(file, block->offset, loader->stored.data, whole));
	const char *stored = loader->stored.data + sizeof(*header);
	if (memcmp(loader->stored.data, header, sizeof(*header)) != 0 ||
	    XXH3_64bits(stored, header->stored_size) != header->payload_checksum)
		return NULL;

	if (!(header->flags & BLOCK_COMPRESSED))
		memcpy(payload->data, stored, header->size);
	else if (ZSTD_decompressDCtx(loader->zstd, payload->data, header->size, stored,
				     header->stored_size) != header->size)
		return NULL;
	payload->length = header->size;
	*intact = true;
	return NULL;
}

struct weft_error *file_load(struct trace_file *file, const struct block *block,
			     struct text *payload, bool *intact)
{
	TRY(file_unpack(file, block, payload, intact));
	if (!*intact)
		note_block(file, block, "wrong checksum");
	return NULL;
}

static struct weft_error *measure(struct trace_file *file)
{
	struct stat status;
	if (file->fd >= 0 ? fstat(file->fd, &status) : stat(file->path, &status))
		return error_from_errno("cannot read %s", file->path);
	if (!S_ISREG(status.st_mode))
		return error_new(ESPIPE, "%s is not a regular file; save the trace to one first",
				 file->path);
	file->size = status.st_size;
	return NULL;
}

static struct weft_error *read_header(struct trace_file *file)
{
	struct {
		struct file_header header;
		struct block_header first;
	} start;
	TRY(file_read(file, 0, &start, sizeof(start)));
	const struct file_header *header = &start.header;
	bool magic = memcmp(header->magic, FILE_MAGIC, sizeof(header->magic)) == 0;
	bool sound = magic && header->checksum == file_header_checksum(header) &&
		     header->start <= MAX_TIME;
	if (!file->size)
		return error_new(ENODATA, "%s is empty, so it is not a weft trace", file->path);
	if (!magic && !block_header_is_sound(&start.first))
		return error_new(ENOEXEC, "%s is not a weft trace", file->path);
	if (file->size < sizeof(*header))
		return error_new(ENODATA, "%s is cut off at offset %" PRIu64 ", within its header",
				 file->path, file->size);
	/* A later version may lay out the rest of the header otherwise. */
	if (magic && header->version > FORMAT_VERSION)
		return error_new(
			ENOTSUP,
			"%s has format version %u, and this weft reads up to %d; use a newer weft",
			file->path, header->version, FORMAT_VERSION);
	if (sound && header->features)
		return error_new(ENOTSUP, "%s uses features that this weft lacks; use a newer weft",
				 file->path);
	if (sound)
		file->header = *header;
	else
		file_note(file, "the header at offset 0 is damaged; times may be shifted");
	file->end = file->header.start;
	return NULL;
}

struct weft_error *file_open(struct trace_file *file, struct loader *loader, const char *path)
{
	*file = (struct trace_file){ .loader = loader, .path = strdup(path), .fd = -1 };
	if (!file->path)
		return error_no_memory();
	file->fd = open_path(path);
	if (file->fd < 0)
		return error_from_errno("cannot open %s", path);
	TRY(measure(file));
	TRY(read_header(file));
	TRY(list_blocks(file));
	if (++loader->open_files > MAX_OPEN_FILES) {
		close(file->fd);
		file->fd = -1;
	}
	return NULL;
}

struct weft_error *file_refresh(struct trace_file *file)
{
	if (!file->unfinished)
		return NULL;
	TRY(measure(file));
	return scan_blocks(file);
}

void file_close(struct trace_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	free(file->path);
	free(file->unfinished);
	vec_free(&file->timeline);
	vec_free(&file->others);
}

void loader_free(struct loader *loader)
{
	ZSTD_freeDCtx(loader->zstd);
	text_free(&loader->stored);
	intern_free(&loader->damage);
}
