/*
 * The built-in events of vocabulary.def, for code that writes or reads them. The row
 * EVENT(sched, out, ...) gives the id EV_sched_out and `struct ev_sched_out`, whose members are the
 * event's cells by name.
 */
#pragma once

#include "trace/schema.h"

#define ENUMERATION(name, labels) \
	enum name {               \
		labels            \
	};
#define LABEL(symbol, text) symbol,
#define EVENT(facility, name, description, fields) \
	struct ev_##facility##_##name {            \
		fields                             \
	};
#define ENUM(name, enumeration, description) int64_t name;
#define SYSCALL(name) int64_t name; /* labelled by the trace: numbers differ between machines */
#define BOOL(name, description) uint64_t name;
#define I32(name, description) int64_t name;
#define I64(name, description) int64_t name;
#define U32(name, description) uint64_t name;
#define U64(name, description) uint64_t name;
#define HEX(name, description) uint64_t name;
#define F64(name, description) double name;
#define STACK(name, description) uint64_t name;
#define STRING(name, description) const struct weft_bytes *name; /* a writer takes NULL as "" */
#define BYTES(name, description) const struct weft_bytes *name;
#include "trace/vocabulary.def"
#undef ENUMERATION
#undef LABEL
#undef EVENT
#undef ENUM
#undef SYSCALL
#undef BOOL
#undef I32
#undef I64
#undef U32
#undef U64
#undef HEX
#undef F64
#undef STACK
#undef STRING
#undef BYTES

/* Not on disk: a file names its types. */
enum builtin_event {
	EV_NONE,
#define ENUMERATION(name, labels)
#define EVENT(facility, name, description, fields) EV_##facility##_##name,
#include "trace/vocabulary.def"
#undef ENUMERATION
#undef EVENT
	EV_COUNT,
};

extern const struct weft_type builtin_types[EV_COUNT];

/* A C string as the value of a STRING field, valid until the end of the enclosing block. */
#define STRING_CELL(string) (&(struct weft_bytes){ (string), __builtin_strlen(string) })
