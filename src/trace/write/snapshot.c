#include "trace/write/snapshot.h"

/* A checkpoint after the first is a luxury, kept if the events since the last outweigh it so. */
#define CHECKPOINT_RATIO 16
/* However large the names and the checkpoint are, events get one part in this many of the limit. */
#define LEAST_EVENTS_SHARE 4

static struct weft_error *write_reason(struct appender *appender, const char *reason)
{
	SCOPED_TEXT body = { 0 };
	SCOPED_TEXT records = { 0 };
	put_string(&body, "snapshot");
	put_string(&body, reason);
	put_record(&records, RECORD_PROPERTY, &body);
	return reason ? appender_pack(appender, BLOCK_DEFINITIONS, &records) : NULL;
}

static struct weft_error *write_blocks(const struct snapshot *snapshot, size_t first,
				       struct appender *appender)
{
	struct definitions *definitions = snapshot->definitions;
	definitions_new_file(definitions, NULL);
	for (size_t i = first; i < snapshot->blocks.count; i++) {
		const struct kept_block *block = snapshot->blocks.items[i];
		definitions_require_stacks(definitions, block->stacks.items, block->stacks.count);
	}
	TRY(definitions_write(definitions, appender));

	uint64_t since_checkpoint = 0;
	bool checkpoint_wanted = true;
	for (size_t i = first; i < snapshot->blocks.count; i++) {
		const struct kept_block *block = snapshot->blocks.items[i];
		if (i > first && opens_segment(block))
			checkpoint_wanted = since_checkpoint >= kept_size(block) * CHECKPOINT_RATIO;
		if (block->header.kind == BLOCK_EVENTS)
			since_checkpoint += kept_size(block);
		else if (checkpoint_wanted)
			since_checkpoint = 0;
		else
			continue;
		TRY(appender_write(appender, (const char *)&block->header, kept_size(block)));
	}
	definitions_repeat(definitions);
	return definitions_write(definitions, appender);
}

/* With `fd` -1 it only measures. */
static struct weft_error *write_from(const struct snapshot *snapshot, size_t first, int fd,
				     const char *path, const char *reason, uint64_t *size)
{
	struct file_header header = { .wall = snapshot->wall };
	if (first < snapshot->blocks.count)
		header.start = snapshot->blocks.items[first]->header.first_time;
	struct appender appender;
	struct weft_error *error = appender_open(&appender, fd, path, header);
	error = error ?: write_blocks(snapshot, first, &appender);
	error = error ?: write_reason(&appender, reason);
	error = error ?: appender_finish(&appender, snapshot->end);
	*size = appender.size;
	appender_free(&appender);
	return error;
}

/* The earliest segment, or 0, from which the events take no more than `most` bytes. */
static size_t first_within(const struct snapshot *snapshot, uint64_t most, uint64_t *events_size)
{
	size_t first = 0;
	uint64_t size = *events_size = 0;
	for (size_t i = snapshot->blocks.count; i--;) {
		const struct kept_block *block = snapshot->blocks.items[i];
		size += block->header.kind == BLOCK_EVENTS ? kept_size(block) : 0;
		if (size > most && *events_size >= snapshot->limit / LEAST_EVENTS_SHARE)
			break;
		if (opens_segment(block)) {
			first = i;
			*events_size = size;
		}
	}
	return first;
}

struct weft_error *snapshot_save(const struct snapshot *snapshot, int fd, const char *path,
				 const char *reason)
{
	uint64_t events_size, size;
	size_t first = first_within(snapshot, snapshot->limit, &events_size);
	TRY(write_from(snapshot, first, -1, path, reason, &size));
	if (size > snapshot->limit) {
		uint64_t excess = MIN(size - snapshot->limit, events_size);
		first = first_within(snapshot, events_size - excess, &events_size);
	}
	return write_from(snapshot, first, fd, path, reason, &size);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot)
		kept_blocks_free(&snapshot->blocks);
	free(snapshot);
}
