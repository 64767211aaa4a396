/*
 * Reads the input as built-in events, writes them as a sound trace, and runs a command on it.
 * Events that contradict each other reach the model this way far sooner than by mutating a file.
 */
#include "fuzz.h"
#include "record/syscalls.h"
#include "trace/format.h"
#include "trace/writer.h"

enum {
	THREADS = 8,
	STACKS = 8,
};

static const char *const strings[] = {
	"", "a", "b", "kernel", "guest", "/srv/data", "pipe:[1]", "=\x1b[2J\"';,\xff\n</script>",
};

static const struct weft_thread threads[THREADS - 1] = {
	{ .pid = 1, .tid = 1 },
	{ .pid = 1, .tid = 2 },
	{ .pid = 1, .tid = 3 },
	{ .pid = 4, .tid = 4 },
	{ .pid = 4, .tid = 5 },
	{ .pid = 4, .tid = 2, .started = 1 },
	{ .pid = 1, .tid = 1, .host = 1 },
};

struct script {
	struct input_cursor bytes;
	struct writer *writer;
	uint32_t threads[THREADS]; /* the first is no thread */
	uint32_t stacks[STACKS];   /* likewise */
	uint64_t time;
};

static void define_stacks(struct script *script)
{
	static const char *const modules[] = { "/bin/shop", "/lib/libc.so.6", "[kernel]" };
	uint32_t locations[STACKS];
	for (size_t i = 0; i < STACKS; i++) {
		const char *name = strings[i % COUNT_OF(strings)];
		struct weft_frame frame = { name, name, .line = i, .named = true };
		locations[i] =
			writer_define_location(script->writer, modules[i % 3], i, i % 3 == 2);
		writer_name_location(script->writer, locations[i], &frame, i > 0);
	}
	for (size_t i = 1; i < STACKS; i++)
		script->stacks[i] =
			writer_define_stack(script->writer, locations + i, STACKS - i, i % 2);
}

static struct weft_bytes take_text(struct input_cursor *bytes)
{
	uint8_t first = take_uint(bytes, 1);
	return first < 0xe0 ? *STRING_CELL(strings[first % COUNT_OF(strings)])
			    : take_bytes(bytes, first - 0xe0);
}

static void write_event(struct script *script, const struct weft_type *type)
{
	struct input_cursor *bytes = &script->bytes;
	uint8_t who = take_uint(bytes, 1), pause = take_uint(bytes, 1);
	script->time += pause == UINT8_MAX ? take_number(bytes) % MAX_TIME
					   : (uint64_t)(pause % 8) << pause / 8;
	script->time = MIN(script->time, MAX_TIME);
	struct event_head head = {
		.time = script->time,
		.type = type->builtin,
		.thread = script->threads[who % THREADS],
		.stack = script->stacks[who / THREADS % STACKS],
		.cpu = take_number(bytes) - 1,
	};

	union weft_cell cells[MAX_FIELDS];
	struct weft_bytes texts[MAX_FIELDS];
	for (uint32_t i = 0; i < type->field_count; i++) {
		if (kind_is_indirect(type->fields[i].kind)) {
			texts[i] = take_text(bytes);
			cells[i].bytes = &texts[i];
		} else if (type->fields[i].kind == WEFT_KIND_STACK) {
			cells[i].u = script->stacks[take_uint(bytes, 1) % STACKS];
		} else {
			cells[i].u = take_number(bytes);
		}
	}
	writer_append(script->writer, &head, cells);
}

void fuzz_events(struct input_cursor bytes)
{
	unsigned command = take_uint(&bytes, 1);
	struct script script = { .bytes = bytes };
	SCOPED_FD fd = scratch_create(SCRATCH_TRACE);
	struct writer_options options = { .fd = fd,
					  .path = SCRATCH_TRACE,
					  .syscalls = syscall_names,
					  .syscall_count = syscall_name_count };
	require_success(writer_open(&options, &script.writer));
	writer_property(script.writer, "command", strings[COUNT_OF(strings) - 1]);
	writer_property(script.writer, "cpus", "2");
	for (size_t i = 1; i < THREADS; i++)
		script.threads[i] = writer_copy_thread(script.writer, &threads[i - 1]);
	define_stacks(&script);

	while (bytes_left(&script.bytes))
		write_event(&script,
			    &builtin_types[1 + take_uint(&script.bytes, 1) % (EV_COUNT - 1)]);
	require_success(writer_finish(script.writer, script.time));
	require_sound(SCRATCH_TRACE);
	run_command(command);
}
