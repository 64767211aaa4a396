/*
 * Writes made-up traces for the tests and the benchmark.
 *
 *   generate sample FILE                  every kind of field, stacks, and hostile text
 *   generate counter FILE COUNT           COUNT events of two integers, about 20 ns apart
 *   generate turns FILE COUNT             COUNT events of threads that take turns on a CPU
 *   generate ranks FOLDER FILES COUNT     such a trace from each of many hosts, with equal pids
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "trace/writer.h"

#define WALL 1700000000000000000
#define RANK_LAG 1000 /* between the starts of two ranks */
#define FIELD(field, field_kind, ...)                                       \
	{                                                                   \
		.name = #field, .kind = WEFT_KIND_##field_kind, __VA_ARGS__ \
	}

static void check(struct weft_error *error)
{
	if (error)
		errx(1, "%s", error->message);
}

static struct writer *create(const char *path, const char *host, uint64_t wall, int *fd)
{
	static const struct weft_label syscalls[] = { { 0, "read" }, { 74, "fsync" } };
	*fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (*fd < 0)
		err(1, "%s", path);
	struct writer *writer;
	check(writer_open(&(struct writer_options){ .fd = *fd,
						    .path = path,
						    .wall = wall,
						    .syscalls = syscalls,
						    .syscall_count = COUNT_OF(syscalls) },
			  &writer));
	writer_property(writer, "host", host);
	return writer;
}

static uint32_t define(struct writer *writer, const char *facility, const char *name,
		       const char *format, const struct weft_field *fields, uint32_t count)
{
	struct weft_type type = { facility, name, NULL, format, count, fields, EV_NONE, 0 };
	uint32_t id;
	check(writer_define_type(writer, &type, &id));
	return id;
}

static void write_counter(const char *path, const char *host, uint64_t wall, uint64_t count)
{
	static const struct weft_field fields[] = { FIELD(number, U64), FIELD(triple, U64) };
	int fd;
	struct writer *writer = create(path, host, wall, &fd);
	struct event_head head = {
		.type = define(writer, "made", "tick", NULL, fields, COUNT_OF(fields)),
		.thread = writer_define_thread(writer, 100, 100, 0),
		.cpu = NO_CPU,
	};
	for (uint64_t i = 0, noise = wall; i < count; i++) {
		noise = noise * 6364136223846793005 + 1442695040888963407;
		head.time += 16 + (noise >> 61);
		writer_append(writer, &head, (uint64_t[]){ i, 3 * i });
	}
	check(writer_finish(writer, head.time));
	close(fd);
}

static void write_kinds(struct writer *writer, struct event_head head)
{
	static const struct weft_label colours[] = { { -1, "red" }, { 5, "green" } };
	static const struct weft_field byte = FIELD(byte, U8), word = FIELD(word, STRING);
	static const struct weft_field corner[] = { FIELD(x, I16), FIELD(y, F32) };
	static const struct weft_field fields[] = {
		FIELD(largest, U64),
		FIELD(least, I64),
		FIELD(mask, I16, .display = WEFT_DISPLAY_HEX),
		FIELD(ratio, F64),
		FIELD(infinite, F64),
		FIELD(yes, BOOL),
		FIELD(colour, ENUM, .count = 2, .labels = colours),
		FIELD(unlabelled, ENUM, .count = 2, .labels = colours),
		FIELD(text, STRING),
		FIELD(raw, BYTES),
		FIELD(triple, ARRAY, .count = 3, .members = &byte),
		FIELD(words, SEQUENCE, .members = &word),
		FIELD(corner, STRUCT, .count = 2, .members = corner),
		FIELD(origin, STACK),
	};
	union weft_cell cells[] = {
		{ .u = UINT64_MAX },
		{ .i = INT64_MIN },
		{ .i = -2 },
		{ .f = 0.1 + 0.2 },
		{ .f = __builtin_inf() },
		{ .u = true },
		{ .i = -1 },
		{ .i = 7 },
		{ .bytes = STRING_CELL("\"\x1b[31m\xff\n\xc3\xa9") },
		{ .bytes = &(struct weft_bytes){ "\0\xab", 2 } },
		{ .bytes = STRING_CELL("\1\2\3") },
		{ .bytes = &(struct weft_bytes){ "\2\0\1\0a\2\0bc", 9 } },
		{ .bytes = &(struct weft_bytes){ "\xff\xff\0\0\xc0\x3f", 6 } },
		{ .u = head.stack },
	};
	head.type = define(writer, "made", "kinds", NULL, fields, COUNT_OF(fields));
	head.stack = 0;
	writer_append(writer, &head, cells);
}

#define PUT(time, thread, stack, event, ...)                                                   \
	writer_append(writer, &(struct event_head){ time, EV_##event, thread, NO_CPU, stack }, \
		      &(struct ev_##event){ __VA_ARGS__ })

/* Four stretches of a second, each a block, in which two processes take orders. */
static void write_sample(const char *path)
{
	static const struct weft_field order[] = { FIELD(id, U64), FIELD(customer, STRING) };
	static const struct weft_frame frames[] = {
		{ .function = "flush", .file = "/src/shop.h", .line = 7, .named = true },
		{ .function = "serve", .file = "/src/shop.c", .line = 42, .named = true },
	};
	int fd;
	struct writer *writer = create(path, "alpha", WALL, &fd);
	writer_property(writer, "command", "shop --open");
	uint32_t threads[] = { writer_define_thread(writer, 10, 10, 0),
			       writer_define_thread(writer, 10, 11, 0),
			       writer_define_thread(writer, 20, 20, 0) };
	uint32_t locations[] = { writer_define_location(writer, "/bin/shop", 0x1040, false),
				 writer_define_location(writer, "/lib/libx.so", 0x2f00, false) };
	uint32_t stack = writer_define_stack(writer, locations, COUNT_OF(locations), true);
	uint32_t type = define(writer, "shop", "order", "order {id} for {customer} %s%n {other}",
			       order, COUNT_OF(order));

	PUT(0, 0, 0, weft_source, .name = STRING_CELL("kernel"), .on = false,
	    .detail = STRING_CELL("not permitted"));
	PUT(0, 0, 0, weft_note, .text = STRING_CELL("this trace is made up"));
	PUT(1, threads[0], 0, task_name, .name = STRING_CELL("shop"));
	PUT(2, threads[1], stack, syscall_enter, .call = 74, .arg0 = 3);
	write_kinds(writer, (struct event_head){ 3, 0, threads[0], 1, stack });
	for (uint64_t id = 0; id < 400; id++) {
		struct event_head head = { 10000000 * id + 10, type, threads[id % 2 * 2], id % 4,
					   0 };
		union weft_cell cells[] = { { .u = id }, { .bytes = STRING_CELL("Zo\xc3\xab") } };
		writer_append(writer, &head, cells);
		if (id % 100 == 99)
			check(writer_flush(writer));
	}
	PUT(3995000000, 0, 0, weft_lost, .source = STRING_CELL("guest"), .count = 12,
	    .within = 1000);
	PUT(3996000000, threads[1], stack, syscall_exit, .call = 74, .result = -5);
	writer_name_location(writer, locations[0], frames, COUNT_OF(frames));
	check(writer_finish(writer, 4000000000));
	close(fd);
}

static void write_turns(const char *path, uint64_t count)
{
	int fd;
	struct writer *writer = create(path, "alpha", WALL, &fd);
	uint32_t threads[] = { writer_define_thread(writer, 10, 10, 0),
			       writer_define_thread(writer, 10, 11, 0) };
	uint32_t location = writer_define_location(writer, "/bin/shop", 0x1040, false);
	uint32_t stack = writer_define_stack(writer, &location, 1, false);
	uint64_t time = 0;
	for (unsigned turn = 0; writer_event_count(writer) < count; turn++) {
		uint32_t ours = threads[turn % 2], other = threads[1 - turn % 2];
		PUT(time += 100, ours, 0, sched_in, .previous_party = PARTY_IDLE);
		PUT(time += 100, ours, 0, syscall_exit, .result = 1);
		PUT(time += 100, ours, stack, cpu_sample, .period = 500);
		PUT(time += 100, other, 0, sched_wake, WAKE_FROM_TASK, PARTY_TRACED, 10 + turn % 2);
		PUT(time += 100, ours, stack, syscall_enter, .arg0 = 3);
		PUT(time += 100, ours, 0, sched_out, OFF_CPU_SLEEPING, PARTY_IDLE);
	}
	check(writer_finish(writer, time));
	close(fd);
}

static void write_ranks(const char *folder, uint64_t files, uint64_t count)
{
	for (unsigned rank = 0; rank < files; rank++) {
		char path[4096], host[32];
		snprintf(path, sizeof(path), "%s/rank-%u.weft", folder, rank);
		snprintf(host, sizeof(host), "node%u", rank);
		write_counter(path, host, WALL + rank * RANK_LAG, count);
	}
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "sample") == 0)
		write_sample(argv[2]);
	else if (argc == 4 && strcmp(argv[1], "counter") == 0)
		write_counter(argv[2], "alpha", WALL, strtoull(argv[3], NULL, 10));
	else if (argc == 4 && strcmp(argv[1], "turns") == 0)
		write_turns(argv[2], strtoull(argv[3], NULL, 10));
	else if (argc == 5 && strcmp(argv[1], "ranks") == 0)
		write_ranks(argv[2], strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10));
	else
		errx(2, "see the top of " __FILE__);
	return 0;
}
