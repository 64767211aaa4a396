#include "trace/packed.h"

#define TAKE_NUMBER(in, type)                                    \
	({                                                       \
		type number = 0;                                 \
		if (likely(parser_left(in) >= sizeof(type))) {   \
			memcpy(&number, (in)->at, sizeof(type)); \
			(in)->at += sizeof(type);                \
		} else {                                         \
			parser_fail(in);                         \
		}                                                \
		number;                                          \
	})

uint32_t packed_width(enum weft_kind kind)
{
	static const uint8_t widths[] = {
		[WEFT_KIND_U8] = 1,  [WEFT_KIND_U16] = 2,  [WEFT_KIND_U32] = 4,
		[WEFT_KIND_U64] = 8, [WEFT_KIND_I8] = 1,   [WEFT_KIND_I16] = 2,
		[WEFT_KIND_I32] = 4, [WEFT_KIND_I64] = 8,  [WEFT_KIND_F32] = 4,
		[WEFT_KIND_F64] = 8, [WEFT_KIND_BOOL] = 1, [WEFT_KIND_ENUM] = 8,
	};
	return kind < COUNT_OF(widths) ? widths[kind] : 0;
}

static struct members open_members(const struct weft_field *field, struct parser in)
{
	struct members members = { .parent = field, .rest = in, .count = field->count };
	if (field->kind == WEFT_KIND_SEQUENCE)
		members.count = TAKE_NUMBER(&members.rest, uint16_t);
	return members;
}

struct members members_of(const struct weft_field *field, union weft_cell cell)
{
	return open_members(field, parser_of(*cell.bytes));
}

bool members_next(struct members *members)
{
	if (members->taken == members->count)
		return false;
	const struct weft_field *parent = members->parent;
	members->field = &parent->members[parent->kind == WEFT_KIND_STRUCT ? members->taken : 0];
	members->taken++;
	members->cell = unpack(&members->rest, members->field, &members->bytes);
	return !members->rest.failed;
}

void members_skip(struct members *members, uint32_t count)
{
	const struct weft_field *parent = members->parent;
	size_t width = parent->kind == WEFT_KIND_STRUCT ? 0 : packed_width(parent->members->kind);
	if (width) {
		get_bytes(&members->rest, count * width);
		members->taken += count;
		return;
	}
	while (count-- && members_next(members))
		continue;
}

/* Every member takes at least a byte, so the work is bounded by the input. */
static struct weft_bytes take_compound(struct parser *in, const struct weft_field *field)
{
	const char *start = in->at;
	struct members members = open_members(field, *in);
	members_skip(&members, members.count);
	*in = members.rest;
	return (struct weft_bytes){ start, in->at - start };
}

union weft_cell unpack(struct parser *in, const struct weft_field *field, struct weft_bytes *bytes)
{
	switch (field->kind) {
	case WEFT_KIND_U8:
		return (union weft_cell){ .u = TAKE_NUMBER(in, uint8_t) };
	case WEFT_KIND_U16:
		return (union weft_cell){ .u = TAKE_NUMBER(in, uint16_t) };
	case WEFT_KIND_U32:
	case WEFT_KIND_STACK:
		return (union weft_cell){ .u = TAKE_NUMBER(in, uint32_t) };
	case WEFT_KIND_I8:
		return (union weft_cell){ .i = (int64_t)TAKE_NUMBER(in, int8_t) };
	case WEFT_KIND_I16:
		return (union weft_cell){ .i = TAKE_NUMBER(in, int16_t) };
	case WEFT_KIND_I32:
		return (union weft_cell){ .i = TAKE_NUMBER(in, int32_t) };
	case WEFT_KIND_F32:
		return (union weft_cell){ .f = TAKE_NUMBER(in, float) };
	case WEFT_KIND_BOOL:
		return (union weft_cell){ .u = TAKE_NUMBER(in, uint8_t) != 0 };
	case WEFT_KIND_STRING:
	case WEFT_KIND_BYTES:
		*bytes = get_bytes(in, TAKE_NUMBER(in, uint16_t));
		return (union weft_cell){ .bytes = bytes };
	case WEFT_KIND_ARRAY:
	case WEFT_KIND_SEQUENCE:
	case WEFT_KIND_STRUCT:
		*bytes = take_compound(in, field);
		return (union weft_cell){ .bytes = bytes };
	default:
		return (union weft_cell){ .u = TAKE_NUMBER(in, uint64_t) };
	}
}

bool packed_fits(const struct weft_field *field, struct weft_bytes bytes)
{
	struct parser in = parser_of(bytes);
	take_compound(&in, field);
	return !in.failed && !parser_left(&in);
}
