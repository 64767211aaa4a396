#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>

#include "trace/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target {
	const char *name;
	void (*run)(struct input_cursor bytes);
} targets[] = {
#define TARGET(name) { #name, fuzz_##name },
#include "targets.def"
#undef TARGET
};

/* While a command runs, `stderr` is a buffer. */
void fuzz_fail(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vdprintf(STDERR_FILENO, format, args);
	va_end(args);
	dprintf(STDERR_FILENO, "\n");
	abort();
}

void require_success(struct weft_error *error)
{
	if (error)
		fuzz_fail("%s", error->message);
}

uint64_t require_sound(const char *path)
{
	SCOPED(trace) *trace = NULL;
	require_success(trace_open(&path, 1, &trace));
	uint64_t count = 0, time = 0;
	for (const struct weft_event *event;; count++) {
		require_success(trace_next(trace, &event));
		if (!event)
			break;
		REQUIRE(event->time >= time);
		time = event->time;
	}
	require_success(trace_verify(trace));
	if (trace_damage(trace, 0))
		fuzz_fail("%s", trace_damage(trace, 0));
	REQUIRE(trace_totals(trace).complete && trace_totals(trace).events == count);
	return count;
}

int scratch_create(const char *path)
{
	/* Emptying a file instead would make ext4 write it to the disk. */
	unlink(path);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	REQUIRE(fd >= 0);
	return fd;
}

void scratch_write(const char *path, struct weft_bytes contents)
{
	SCOPED_FD fd = scratch_create(path);
	REQUIRE(write(fd, contents.data, contents.size) == (ssize_t)contents.size);
}

struct weft_bytes take_part(struct input_cursor *bytes)
{
	static const char line[] = "\n=====\n";
	const uint8_t *start = bytes->data + bytes->at;
	const uint8_t *end = memmem(start, bytes_left(bytes), line, strlen(line));
	struct weft_bytes part = take_bytes(bytes, end ? (size_t)(end - start) : bytes_left(bytes));
	take_bytes(bytes, end ? strlen(line) : 0);
	return part;
}

uint64_t take_number(struct input_cursor *bytes)
{
	uint8_t first = take_uint(bytes, 1);
	switch (first >> 4) {
	case 0xb:
		return take_uint(bytes, 1);
	case 0xc:
		return -(uint64_t)(first % 16);
	case 0xd:
		return (uint64_t)1 << take_uint(bytes, 1) % 64;
	case 0xe:
		return take_uint(bytes, 4);
	case 0xf:
		return take_uint(bytes, 8);
	default:
		return first % 8;
	}
}

static const struct target *start(void)
{
	const char *name = getenv("FUZZ_TARGET"), *scratch = getenv("FUZZ_SCRATCH");
	for (size_t i = 0; name && scratch && i < COUNT_OF(targets); i++) {
		if (strcmp(name, targets[i].name) == 0 && chdir(scratch) == 0)
			return &targets[i];
	}
	dprintf(STDERR_FILENO, "set FUZZ_TARGET to a row of targets.def, and FUZZ_SCRATCH to an "
			       "empty folder; give only absolute paths\n");
	_exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct target *target;
	if (!target)
		target = start();
	target->run((struct input_cursor){ .data = data, .end = size });
	return 0;
}
