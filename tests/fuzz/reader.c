/*
 * Reads the input as a trace file, in every way that the commands do. Its checksums are put right
 * first, or nearly every mutation would be turned away before it reached a decoder.
 */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>

#include "trace/copy.h"
#include "trace/format.h"
#include "trace/show.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void mend_checksums(char *bytes, size_t size)
{
	struct file_header file;
	if (size < sizeof(file))
		return;
	memcpy(&file, bytes, sizeof(file));
	file.checksum = file_header_checksum(&file);
	memcpy(bytes, &file, sizeof(file));

	/* A header whose checksum is 0 is left as it is, so that damage is tried too. */
	struct block_header block;
	for (size_t end = size; end >= sizeof(block); end--) {
		memcpy(&block, bytes + end - sizeof(block), sizeof(block));
		if (block.magic != BLOCK_MAGIC || !block.checksum)
			continue;
		if (!(block.flags & BLOCK_COMPRESSED))
			block.size = block.stored_size;
		if (block.stored_size <= size - end)
			block.payload_checksum = XXH3_64bits(bytes + end, block.stored_size);
		block.checksum = block_header_checksum(&block);
		memcpy(bytes + end - sizeof(block), &block, sizeof(block));
	}
}

static void show_all(struct weft_trace *trace)
{
	SCOPED_TEXT out = { 0 };
	uint64_t time = 0;
	for (;;) {
		const struct weft_event *event;
		SCOPED(error) *error = trace_next(trace, &event);
		if (!event)
			return;
		assert(event->context || event->time >= time);
		time = event->context ? time : event->time;
		out.length = 0;
		const union weft_cell *cells = event->cells;
		for (uint32_t i = 0; i < event->type->field_count; i++) {
			show_value(&out, trace, &event->type->fields[i], cells[i]);
			show_json_value(&out, trace, &event->type->fields[i], cells[i]);
		}
		if (event->type->format)
			show_formatted(&out, trace, event);
		show_json_stack(&out, trace_stack(trace, event->stack));
	}
}

static void path_of(int fd, char path[static 32])
{
	snprintf(path, 32, "/proc/self/fd/%d", fd);
}

/* Whatever could be read must make a sound trace. */
static void copy_window(struct weft_trace *trace, uint64_t from)
{
	SCOPED_FD fd = memfd_create("copy", 0);
	char path[32];
	path_of(fd, path);
	uint64_t count;
	SCOPED(error) *error =
		trace_copy(trace, (struct trace_filter){ .from = from }, fd, path, &count);
	if (error)
		return;
	SCOPED(trace) *copy = NULL;
	error = trace_open(&(const char *){ path }, 1, &copy);
	assert(!error);
	show_all(copy);
	error = trace_verify(copy);
	assert(!error && trace_totals(copy).complete && trace_totals(copy).events == count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_TEXT bytes = { 0 };
	text_append(&bytes, data, size);
	mend_checksums(bytes.data, bytes.length);
	SCOPED_FD fd = memfd_create("trace", 0);
	if (write(fd, bytes.data, bytes.length) != (ssize_t)size)
		abort();
	char path[32];
	path_of(fd, path);

	SCOPED(trace) *trace = NULL;
	SCOPED(error) *error = trace_open(&(const char *){ path }, 1, &trace);
	if (error)
		return 0;
	show_all(trace);
	error_free(trace_verify(trace));
	error_free(trace_refresh(trace));
	struct trace_totals totals = trace_totals(trace);
	error_free(trace_seek_number(trace, totals.events / 2));
	copy_window(trace, size % 2 ? totals.duration / 2 : 0);
	return 0;
}
