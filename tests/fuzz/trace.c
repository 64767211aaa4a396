/*
 * Reads the input as a trace file. Its checksums are put right first, or nearly every mutation
 * would be turned away before it reached a decoder.
 */
#include "fuzz.h"
#include "trace/format.h"
#include "trace/show.h"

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
		REQUIRE(event->context || event->time >= time);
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

void fuzz_trace(struct input_cursor bytes)
{
	unsigned command = take_uint(&bytes, 1);
	SCOPED_TEXT file = { 0 };
	text_append(&file, bytes.data + bytes.at, bytes_left(&bytes));
	mend_checksums(file.data, file.length);
	scratch_write(SCRATCH_TRACE, (struct weft_bytes){ text_string(&file), file.length });

	SCOPED(trace) *trace = NULL;
	SCOPED(error) *error = trace_open(&(const char *){ SCRATCH_TRACE }, 1, &trace);
	if (error)
		return;
	show_all(trace);
	error_free(trace_verify(trace));
	error_free(trace_refresh(trace));
	error_free(trace_seek_number(trace, trace_totals(trace).events / 2));
	show_all(trace);
	run_command(command);
}
