/*
 * Reads weft traces: one file, or several as one log in time order.
 *
 *	struct weft_trace *trace;
 *	struct weft_error *error = weft_trace_open(paths, 1, &trace);
 *	const struct weft_event *event;
 *	while (!error && !(error = weft_trace_next(trace, &event)) && event) {
 *		uint64_t id;
 *		error = weft_value_uint(weft_event_value(event, "id"), &id);
 *	}
 *
 * Build with `pkg-config --cflags --libs weft-read`. A function that can fail returns NULL, or an
 * error that you free. The library has no global state and never prints; one thread at a time may
 * use a trace. An event and its values are valid until the trace next moves. Types, fields, stacks
 * and their strings are valid until it is closed. Times are nanoseconds from the trace's start.
 */
#ifndef WEFT_READ_H
#define WEFT_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct weft_error;
struct weft_trace;
struct weft_event;
struct weft_type;
struct weft_field;
struct weft_stack;
struct weft_frame;

/* Errors */

const char *weft_error_message(const struct weft_error *error);
/* The nearest errno value. */
int weft_error_code(const struct weft_error *error);
/* Accepts NULL. */
void weft_error_free(struct weft_error *error);

/* Traces */

/* A path may be a folder of traces. Damage is not an error: see weft_trace_damage(). */
struct weft_error *weft_trace_open(const char *const *paths, size_t count, struct weft_trace **out);
/* Accepts NULL. */
void weft_trace_close(struct weft_trace *trace);

/* These three come from the index, and take no notice of the filter. */
uint64_t weft_trace_event_count(const struct weft_trace *trace);
uint64_t weft_trace_lost_count(const struct weft_trace *trace);
uint64_t weft_trace_duration(const struct weft_trace *trace);
/* A fact about the recording, such as "command", "host" or "started"; or NULL. */
const char *weft_trace_property(const struct weft_trace *trace, const char *key);
/* A message for each damaged or cut-off place met so far; NULL past the last. */
const char *weft_trace_damage(const struct weft_trace *trace, size_t index);

/* Moving through a trace */

/* Sets *event to NULL at the end. */
struct weft_error *weft_trace_next(struct weft_trace *trace, const struct weft_event **event);

/* Zero lets everything through. Events of no thread pass the pid and tid lists. */
struct weft_filter {
	size_t size; /* sizeof(struct weft_filter) */
	uint64_t from;
	uint64_t to; /* exclusive */
	const int32_t *pids;
	size_t pid_count;
	const int32_t *tids;
	size_t tid_count;
	const uint32_t *cpus;
	size_t cpu_count;
	const char *const *events; /* shell patterns over facility.name */
	size_t event_count;
};

/* Copies the filter, and goes to the first event that passes it. NULL is no filter. */
struct weft_error *weft_trace_filter(struct weft_trace *trace, const struct weft_filter *filter);

enum weft_whence {
	WEFT_FROM_START,
	WEFT_FROM_HERE,
	WEFT_FROM_END,
};

/*
 * Makes the next event the first that passes the filter at or after a place. A place outside the
 * trace counts as its nearer end. By time, "here" is the time of the last event or seek. By number,
 * it is the number of the next event; all events are numbered, from 0, whatever the filter.
 */
struct weft_error *weft_trace_seek_time(struct weft_trace *trace, int64_t nanoseconds,
					enum weft_whence whence);
struct weft_error *weft_trace_seek_event(struct weft_trace *trace, int64_t events,
					 enum weft_whence whence);
/* The number of the next event. */
uint64_t weft_trace_tell(const struct weft_trace *trace);

/*
 * For a trace that is still being recorded: waits up to `milliseconds` for more events, after which
 * weft_trace_next() goes on. Sets *growing to false once the recording has ended. One that was
 * killed never ends.
 */
struct weft_error *weft_trace_follow(struct weft_trace *trace, unsigned milliseconds,
				     bool *growing);

/* Facilities, types and fields. Each list gives NULL past its last. */

/* These numbers are also those in the file. */
enum weft_kind {
	WEFT_KIND_U8 = 1,
	WEFT_KIND_U16,
	WEFT_KIND_U32,
	WEFT_KIND_U64,
	WEFT_KIND_I8,
	WEFT_KIND_I16,
	WEFT_KIND_I32,
	WEFT_KIND_I64,
	WEFT_KIND_F32,
	WEFT_KIND_F64,
	WEFT_KIND_BOOL,
	WEFT_KIND_ENUM,
	WEFT_KIND_STRING,
	WEFT_KIND_BYTES,
	WEFT_KIND_ARRAY,
	WEFT_KIND_SEQUENCE,
	WEFT_KIND_STRUCT,
	WEFT_KIND_STACK,
};

/* Its name. The checksum is the same in every trace that defines the facility's events alike. */
const char *weft_trace_facility(const struct weft_trace *trace, size_t index, uint64_t *checksum);
const struct weft_type *weft_trace_type(const struct weft_trace *trace, size_t index);

const char *weft_type_facility(const struct weft_type *type);
const char *weft_type_name(const struct weft_type *type);
/* These two, and a field's description, are NULL where none was given. */
const char *weft_type_description(const struct weft_type *type);
const char *weft_type_format(const struct weft_type *type);
const struct weft_field *weft_type_field(const struct weft_type *type, size_t position);

const char *weft_field_name(const struct weft_field *field);
const char *weft_field_description(const struct weft_field *field);
enum weft_kind weft_field_kind(const struct weft_field *field);
bool weft_field_is_hex(const struct weft_field *field);
/* The members of a struct; or, at position 0, the element of an array or a sequence. */
const struct weft_field *weft_field_member(const struct weft_field *field, size_t position);
/* The labels of an enum. */
const char *weft_field_label(const struct weft_field *field, size_t index, int64_t *value);

/* "u8", "string" and so on. */
const char *weft_kind_name(enum weft_kind kind);

/* Events */

uint64_t weft_event_time(const struct weft_event *event);
const struct weft_type *weft_event_type(const struct weft_event *event);
/* Both are 0 for an event of no thread. */
int32_t weft_event_pid(const struct weft_event *event);
int32_t weft_event_tid(const struct weft_event *event);
/* -1 if it is not known. */
int32_t weft_event_cpu(const struct weft_event *event);
/* The name of the machine, or "". */
const char *weft_event_host(const struct weft_trace *trace, const struct weft_event *event);
/* NULL if it has none. */
const struct weft_stack *weft_event_stack(struct weft_trace *trace, const struct weft_event *event);

/* Values. Look-ups can be chained: one that finds nothing is reported by the getter at the end. */

struct weft_value {
	const struct weft_field *field; /* NULL if there is no such value */
	uint64_t internal[2];
};

struct weft_value weft_event_value(const struct weft_event *event, const char *name);
struct weft_value weft_event_value_at(const struct weft_event *event, size_t position);
/* Within a struct; the last two also within an array or a sequence. */
struct weft_value weft_value_member(struct weft_value value, const char *name);
struct weft_value weft_value_at(struct weft_value value, size_t position);
size_t weft_value_count(struct weft_value value);

/* A getter fails with ENOENT if there is no such value, and EINVAL if it is of another kind. */
struct weft_error *weft_value_uint(struct weft_value value, uint64_t *out); /* u8 to u64 */
struct weft_error *weft_value_int(struct weft_value value, int64_t *out);   /* i8 to i64, enum */
struct weft_error *weft_value_float(struct weft_value value, double *out);
struct weft_error *weft_value_bool(struct weft_value value, bool *out);
/* The label is NULL if the enum has none for the value. */
struct weft_error *weft_value_label(struct weft_value value, const char **out);
/* A string is not terminated, and is whatever bytes the program gave. */
struct weft_error *weft_value_string(struct weft_value value, const char **out, size_t *size);
struct weft_error *weft_value_bytes(struct weft_value value, const void **out, size_t *size);
/* The stack is NULL if the field holds none. */
struct weft_error *weft_value_stack(struct weft_trace *trace, struct weft_value value,
				    const struct weft_stack **out);

/* Stacks */

/* Innermost first; NULL past the last. */
const struct weft_frame *weft_stack_frame(const struct weft_stack *stack, size_t index);
/* Whether outer frames are missing. */
bool weft_stack_is_cut(const struct weft_stack *stack);

/* Without a symbol, "module+0x1f40". */
const char *weft_frame_function(const struct weft_frame *frame);
/* "" and 0 if they are not known. */
const char *weft_frame_file(const struct weft_frame *frame);
uint32_t weft_frame_line(const struct weft_frame *frame);
/* A path, "[kernel]", "[vdso]" or "[jit]", and the address within it. */
const char *weft_frame_module(const struct weft_frame *frame);
uint64_t weft_frame_address(const struct weft_frame *frame);
/* Whether it was inlined into the next frame. */
bool weft_frame_is_inlined(const struct weft_frame *frame);
bool weft_frame_is_kernel(const struct weft_frame *frame);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
