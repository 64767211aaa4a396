/*
 * A public value is a field and a copy of its cell; for an indirect kind, of the cell's data and
 * size. One that was not found has no field, and keeps what was asked for to put in the message.
 */
#include <weft/read.h>

#include <errno.h>

#include "trace/packed.h"
#include "trace/reader.h"

#define KIND(name) (1U << WEFT_KIND_##name)

static struct weft_value value_of(const struct weft_field *field, union weft_cell cell)
{
	if (kind_is_indirect(field->kind))
		return (struct weft_value){ field,
					    { (uintptr_t)cell.bytes->data, cell.bytes->size } };
	return (struct weft_value){ field, { cell.u } };
}

static struct weft_bytes bytes_of(struct weft_value value)
{
	return (struct weft_bytes){ (const char *)(uintptr_t)value.internal[0], value.internal[1] };
}

/* The name is copied, since the caller's may be gone by the time it is reported. */
static struct weft_value missing(const char *name)
{
	struct weft_value value = { 0 };
	memcpy(value.internal, name, strnlen(name, sizeof(value.internal)));
	return value;
}

static size_t position_of(const struct weft_field *fields, size_t count, const char *name)
{
	size_t position = 0;
	while (position < count && strcmp(fields[position].name, name) != 0)
		position++;
	return position;
}

struct weft_value weft_event_value_at(const struct weft_event *event, size_t position)
{
	if (position >= event->type->field_count)
		return missing("");
	const union weft_cell *cells = event->cells;
	return value_of(&event->type->fields[position], cells[position]);
}

struct weft_value weft_event_value(const struct weft_event *event, const char *name)
{
	const struct weft_type *type = event->type;
	size_t position = position_of(type->fields, type->field_count, name);
	return position < type->field_count ? weft_event_value_at(event, position) : missing(name);
}

static struct members members_in(struct weft_value value)
{
	struct weft_bytes bytes = bytes_of(value);
	if (!value.field || !kind_is_compound(value.field->kind))
		return (struct members){ 0 };
	return members_of(value.field, (union weft_cell){ .bytes = &bytes });
}

size_t weft_value_count(struct weft_value value)
{
	return members_in(value).count;
}

struct weft_value weft_value_at(struct weft_value value, size_t position)
{
	struct members members = members_in(value);
	if (position >= members.count)
		return value.field ? missing("") : value;
	members_skip(&members, position);
	members_next(&members);
	return value_of(members.field, members.cell);
}

struct weft_value weft_value_member(struct weft_value value, const char *name)
{
	const struct weft_field *field = value.field;
	if (!field)
		return value;
	size_t count = field->kind == WEFT_KIND_STRUCT ? field->count : 0;
	size_t position = position_of(field->members, count, name);
	return position < count ? weft_value_at(value, position) : missing(name);
}

static struct weft_error *expect(struct weft_value value, unsigned kinds, const char *wanted)
{
	const char *asked = (const char *)value.internal;
	if (!value.field && !*asked)
		return error_new(ENOENT, "there is no value at that position");
	if (!value.field)
		return error_new(ENOENT, "there is no field '%.*s%s'", (int)sizeof(value.internal),
				 asked, asked[sizeof(value.internal) - 1] ? "..." : "");
	if (kinds & 1U << value.field->kind)
		return NULL;
	return error_new(EINVAL, "the field '%s' is of kind %s, not %s", value.field->name,
			 kind_name(value.field->kind), wanted);
}

struct weft_error *weft_value_uint(struct weft_value value, uint64_t *out)
{
	TRY(expect(value, KIND(U8) | KIND(U16) | KIND(U32) | KIND(U64), "an unsigned integer"));
	*out = value.internal[0];
	return NULL;
}

struct weft_error *weft_value_int(struct weft_value value, int64_t *out)
{
	TRY(expect(value, KIND(I8) | KIND(I16) | KIND(I32) | KIND(I64) | KIND(ENUM),
		   "a signed integer"));
	*out = (int64_t)value.internal[0];
	return NULL;
}

struct weft_error *weft_value_float(struct weft_value value, double *out)
{
	TRY(expect(value, KIND(F32) | KIND(F64), "a float"));
	*out = (union weft_cell){ .u = value.internal[0] }.f;
	return NULL;
}

struct weft_error *weft_value_bool(struct weft_value value, bool *out)
{
	TRY(expect(value, KIND(BOOL), "a bool"));
	*out = value.internal[0];
	return NULL;
}

struct weft_error *weft_value_label(struct weft_value value, const char **out)
{
	TRY(expect(value, KIND(ENUM), "an enum"));
	*out = field_label(value.field, (int64_t)value.internal[0]);
	return NULL;
}

struct weft_error *weft_value_string(struct weft_value value, const char **out, size_t *size)
{
	TRY(expect(value, KIND(STRING), "a string"));
	*out = bytes_of(value).data;
	*size = bytes_of(value).size;
	return NULL;
}

struct weft_error *weft_value_bytes(struct weft_value value, const void **out, size_t *size)
{
	TRY(expect(value, KIND(BYTES), "bytes"));
	*out = bytes_of(value).data;
	*size = bytes_of(value).size;
	return NULL;
}

struct weft_error *weft_value_stack(struct weft_trace *trace, struct weft_value value,
				    const struct weft_stack **out)
{
	TRY(expect(value, KIND(STACK), "a stack"));
	*out = trace_stack(trace, value.internal[0]);
	return NULL;
}
