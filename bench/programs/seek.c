/*
 * seek FILE opens a trace many times, and each time reads the event at some time or number. It
 * prints its peak memory in megabytes, and the longest that this took in milliseconds.
 */
#include <err.h>
#include <stdio.h>
#include <time.h>
#include <weft/read.h>

enum {
	ROUNDS = 200
};

static void check(struct weft_error *error)
{
	if (error)
		errx(1, "%s", weft_error_message(error));
}

static double milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void read_one(const char *path, int round)
{
	struct weft_trace *trace;
	check(weft_trace_open(&path, 1, &trace));
	uint64_t size = round % 2 ? weft_trace_duration(trace) : weft_trace_event_count(trace);
	int64_t place = (int64_t)(size / ROUNDS) * round;
	check((round % 2 ? weft_trace_seek_time : weft_trace_seek_event)(trace, place,
									 WEFT_FROM_START));
	const struct weft_event *event;
	check(weft_trace_next(trace, &event));
	if (!event)
		errx(1, "a seek went past the end");
	weft_trace_close(trace);
}

/* getrusage() would count the process that started this one. */
static double peak_megabytes(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	if (!status)
		err(1, "/proc/self/status");
	double kilobytes = 0;
	for (char line[256]; fgets(line, sizeof(line), status);)
		sscanf(line, "VmHWM: %lf", &kilobytes);
	fclose(status);
	return kilobytes * 1024 / 1e6;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	double longest = 0;
	for (int round = 0; round < ROUNDS; round++) {
		double start = milliseconds();
		read_one(argv[1], round);
		double took = milliseconds() - start;
		longest = took > longest ? took : longest;
	}
	printf("%.1f %.3f\n", peak_megabytes(), longest);
	return 0;
}
