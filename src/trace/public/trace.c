/* The public face of reader.h: errors, traces, and moving through them. */
#include <weft/read.h>

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/units.h"
#include "trace/reader.h"

/* Files on any file system can be polled, which is not so of being told when they change. */
#define FOLLOW_PAUSE (10 * MILLISECOND)

const char *weft_error_message(const struct weft_error *error)
{
	return error->message;
}

int weft_error_code(const struct weft_error *error)
{
	return error->code;
}

void weft_error_free(struct weft_error *error)
{
	error_free(error);
}

struct weft_error *weft_trace_open(const char *const *paths, size_t count, struct weft_trace **out)
{
	*out = NULL;
	return trace_open(paths, count, out);
}

void weft_trace_close(struct weft_trace *trace)
{
	trace_close(trace);
}

uint64_t weft_trace_event_count(const struct weft_trace *trace)
{
	return trace_totals(trace).events;
}

uint64_t weft_trace_lost_count(const struct weft_trace *trace)
{
	return trace_totals(trace).lost;
}

uint64_t weft_trace_duration(const struct weft_trace *trace)
{
	return trace_totals(trace).duration;
}

const char *weft_trace_property(const struct weft_trace *trace, const char *key)
{
	return trace_property(trace, key);
}

const char *weft_trace_damage(const struct weft_trace *trace, size_t index)
{
	return trace_damage(trace, index);
}

const char *weft_trace_facility(const struct weft_trace *trace, size_t index, uint64_t *checksum)
{
	return trace_facility(trace, index, checksum ?: &(uint64_t){ 0 });
}

const struct weft_type *weft_trace_type(const struct weft_trace *trace, size_t index)
{
	return trace_type(trace, index);
}

struct weft_error *weft_trace_next(struct weft_trace *trace, const struct weft_event **event)
{
	return trace_next(trace, event);
}

struct weft_error *weft_trace_filter(struct weft_trace *trace, const struct weft_filter *filter)
{
	filter = filter ?: &(struct weft_filter){ .size = sizeof(*filter) };
	if (filter->size < sizeof(*filter))
		return error_new(EINVAL, "set a filter's size to sizeof(struct weft_filter)");
	for (size_t i = sizeof(*filter); i < filter->size; i++) {
		if (((const char *)filter)[i])
			return error_new(ENOTSUP,
					 "the filter asks for what this libweft-read lacks");
	}
	struct trace_filter known = {
		.from = filter->from,
		.to = filter->to,
		.pids = filter->pids,
		.pid_count = filter->pid_count,
		.tids = filter->tids,
		.tid_count = filter->tid_count,
		.cpus = filter->cpus,
		.cpu_count = filter->cpu_count,
		.events = filter->events,
		.event_count = filter->event_count,
	};
	return trace_select(trace, &known);
}

static struct weft_error *find_place(int64_t offset, enum weft_whence whence, uint64_t here,
				     uint64_t end, uint64_t *place)
{
	if ((unsigned)whence > WEFT_FROM_END)
		return error_new(EINVAL, "a seek is from the start, from here or from the end");
	uint64_t base = whence == WEFT_FROM_START ? 0 : whence == WEFT_FROM_HERE ? here : end;
	if (__builtin_add_overflow(base, offset, place))
		*place = offset < 0 ? 0 : UINT64_MAX;
	return NULL;
}

struct weft_error *weft_trace_seek_time(struct weft_trace *trace, int64_t nanoseconds,
					enum weft_whence whence)
{
	uint64_t time = 0, end = trace_totals(trace).duration;
	TRY(find_place(nanoseconds, whence, trace_time(trace), end, &time));
	return trace_seek_time(trace, MIN(time, end + 1));
}

struct weft_error *weft_trace_seek_event(struct weft_trace *trace, int64_t events,
					 enum weft_whence whence)
{
	uint64_t number = 0;
	TRY(find_place(events, whence, trace_position(trace), trace_totals(trace).events, &number));
	return trace_seek_number(trace, number);
}

uint64_t weft_trace_tell(const struct weft_trace *trace)
{
	return trace_position(trace);
}

struct weft_error *weft_trace_follow(struct weft_trace *trace, unsigned milliseconds, bool *growing)
{
	uint64_t known = trace_totals(trace).events;
	uint64_t deadline = monotonic_now() + milliseconds * MILLISECOND;
	for (;;) {
		TRY(trace_refresh(trace));
		struct trace_totals totals = trace_totals(trace);
		uint64_t now = monotonic_now();
		*growing = totals.growing;
		if (!totals.growing || totals.events > known || now >= deadline)
			return NULL;
		poll(NULL, 0, MIN(FOLLOW_PAUSE, deadline - now) / MILLISECOND + 1);
	}
}
