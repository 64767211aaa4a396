/*
 * Reads values in the packed form of schema.h. The cell of a sequence points to its 16-bit count
 * and then its elements. To walk an array, sequence or struct:
 *
 *	struct members members = members_of(field, cell);
 *	while (members_next(&members))
 *		show(members.field, members.cell);
 */
#pragma once

#include "trace/bytes.h"

struct members {
	const struct weft_field *field;
	union weft_cell cell; /* valid until the next step */
	uint32_t count;

	const struct weft_field *parent;
	uint32_t taken;
	struct parser rest;
	struct weft_bytes bytes;
};

struct members members_of(const struct weft_field *field, union weft_cell cell);
bool members_next(struct members *members);
/* Passes over members, of which there must be that many left. */
void members_skip(struct members *members, uint32_t count);

/* The packed size of a number or an enum; 0 for any other kind. */
uint32_t packed_width(enum weft_kind kind);
/* Takes one value. The cell of an indirect one points to *bytes, which points into the input. */
union weft_cell unpack(struct parser *in, const struct weft_field *field, struct weft_bytes *bytes);
/* Whether the bytes are exactly one value of an array, sequence or struct. */
bool packed_fits(const struct weft_field *field, struct weft_bytes bytes);
