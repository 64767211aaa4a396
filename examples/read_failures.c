/*
 * Prints the system calls that failed, and where, as a trace is being recorded or afterwards.
 *
 *	cc read_failures.c $(pkg-config --cflags --libs weft-read) -o read_failures
 *	./read_failures trace.weft
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/read.h>

static void check(struct weft_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", weft_error_message(error));
		weft_error_free(error);
		exit(1);
	}
}

static void print_if_failed(struct weft_trace *trace, const struct weft_event *event)
{
	int64_t result;
	const char *call;
	check(weft_value_int(weft_event_value(event, "result"), &result));
	check(weft_value_label(weft_event_value(event, "call"), &call));
	if (result >= 0)
		return;
	printf("%.3f s, thread %d: %s: %s\n", (double)weft_event_time(event) / 1e9,
	       weft_event_tid(event), call ? call : "?", strerror((int)-result));

	const struct weft_stack *stack = weft_event_stack(trace, event);
	const struct weft_frame *frame;
	for (size_t i = 0; stack && (frame = weft_stack_frame(stack, i)); i++)
		printf("  %s %s:%u\n", weft_frame_function(frame), weft_frame_file(frame),
		       weft_frame_line(frame));
}

int main(int argc, char **argv)
{
	struct weft_trace *trace;
	check(weft_trace_open((const char *const *)argv + 1, argc - 1, &trace));

	const char *wanted = "syscall.exit";
	struct weft_filter filter;
	memset(&filter, 0, sizeof(filter));
	filter.size = sizeof(filter);
	filter.events = &wanted;
	filter.event_count = 1;
	check(weft_trace_filter(trace, &filter));

	for (bool growing = true;;) {
		const struct weft_event *event;
		check(weft_trace_next(trace, &event));
		if (event)
			print_if_failed(trace, event);
		else if (growing)
			check(weft_trace_follow(trace, 1000, &growing));
		else
			break;
	}
	weft_trace_close(trace);
	return 0;
}
