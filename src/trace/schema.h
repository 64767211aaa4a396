/*
 * What an event looks like. A facility is a named set of event types; a type is a list of typed
 * fields. The file describes every event this way, so tools need no code per event.
 *
 * In memory each top-level field is one 8-byte cell. Numbers, enums and stacks sit in the cell. A
 * string or bytes cell points to the contents. An array, sequence or struct cell points to its
 * members in packed form: in order, little-endian, unpadded, each number at its own width, and
 * each string, bytes or sequence after a 16-bit length. An f32 is a double in its cell, a bool
 * packs as a u8 and an enum as an i64. A stack is an id, 0 for none, and only a top-level field.
 */
#pragma once

#include <weft/read.h> /* enum weft_kind */

#include "base/util.h"

enum weft_display {
	WEFT_DISPLAY_DEFAULT,
	WEFT_DISPLAY_HEX,
};

struct weft_bytes {
	const char *data; /* not terminated */
	size_t size;
};

union weft_cell {
	uint64_t u;
	int64_t i;
	double f;
	const struct weft_bytes *bytes;
};

struct weft_label {
	int64_t value;
	const char *name;
};

struct weft_field {
	const char *name;
	const char *description; /* or NULL */
	enum weft_kind kind;
	enum weft_display display;
	/* Labels of an enum, members of a struct, or the length of an array. */
	uint32_t count;
	const struct weft_label *labels;
	/* The members of a struct, or the one element type of an array or sequence. */
	const struct weft_field *members;
};

struct weft_type {
	const char *facility;
	const char *name;
	const char *description; /* or NULL */
	const char *format; /* how to show the event, as in "order {id} for {customer}"; or NULL */
	uint32_t field_count;
	const struct weft_field *fields;
	/* Its `enum builtin_event`. 0 for a program's own event, whatever that is called. */
	uint32_t builtin;
	/* Set by the reader: the types of a trace are numbered densely from 0. */
	uint32_t index;
};

/* NULL if the enum has no label for the value. */
const char *field_label(const struct weft_field *field, int64_t value);
const char *kind_name(enum weft_kind kind);

static inline bool kind_is_compound(enum weft_kind kind)
{
	return kind >= WEFT_KIND_ARRAY && kind <= WEFT_KIND_STRUCT;
}

/* Whether its cell points to the value. */
static inline bool kind_is_indirect(enum weft_kind kind)
{
	return kind >= WEFT_KIND_STRING && kind <= WEFT_KIND_STRUCT;
}

/* How many of `members` there are. */
static inline uint32_t field_member_count(const struct weft_field *field)
{
	return field->kind == WEFT_KIND_STRUCT ? field->count : kind_is_compound(field->kind);
}
