#include "trace/show.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "trace/packed.h"

static const char hex_digits[] = "0123456789abcdef";

void show_unsigned(struct text *out, uint64_t value)
{
	enum {
		MOST_DIGITS = 20
	};
	if (!text_reserve(out, MOST_DIGITS))
		return;
	/* Twice the room, so that the copy can be of a constant size. */
	char digits[2 * MOST_DIGITS];
	char *at = digits + MOST_DIGITS;
	for (; value >= 100; value /= 100) {
		unsigned pair = value % 100;
		*--at = '0' + pair % 10;
		*--at = '0' + pair / 10;
	}
	*--at = '0' + value % 10;
	if (value >= 10)
		*--at = '0' + value / 10;
	memcpy(out->data + out->length, at, MOST_DIGITS);
	out->length += digits + MOST_DIGITS - at;
}

void show_signed(struct text *out, int64_t value)
{
	if (value < 0)
		text_putc(out, '-');
	show_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void show_hex(struct text *out, uint64_t value)
{
	text_puts(out, "0x");
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		text_putc(out, hex_digits[value >> shift & 15]);
}

static void show_bytes(struct text *out, const struct weft_bytes *bytes)
{
	for (size_t i = 0; i < bytes->size; i++) {
		text_putc(out, hex_digits[(uint8_t)bytes->data[i] >> 4]);
		text_putc(out, hex_digits[bytes->data[i] & 15]);
	}
}

/* With as few digits as read back to the same number. */
static void show_float(struct text *out, double value, bool single)
{
	char digits[32];
	for (int precision = single ? 6 : 15; precision <= 17; precision++) {
		snprintf(digits, sizeof(digits), "%.*g", precision, value);
		if ((single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
			break;
	}
	text_puts(out, digits);
}

static void show_name(struct text *out, const char *name)
{
	text_append_printable(out, name, strlen(name));
}

static void show_quoted(struct text *out, const struct weft_bytes *string)
{
	size_t pending = 0;
	text_putc(out, '"');
	for (size_t i = 0; i < string->size; i++) {
		if (string->data[i] == '"' || string->data[i] == '\\') {
			text_append_printable(out, string->data + pending, i - pending);
			text_putc(out, '\\');
			pending = i;
		}
	}
	text_append_printable(out, string->data + pending, string->size - pending);
	text_putc(out, '"');
}

void show_frame(struct text *out, const struct weft_frame *frame)
{
	show_name(out, frame->function);
	if (!*frame->file)
		return;
	const char *slash = strrchr(frame->file, '/');
	text_puts(out, " (");
	show_name(out, slash ? slash + 1 : frame->file);
	text_putc(out, ':');
	show_unsigned(out, frame->line);
	text_putc(out, ')');
}

/* What text and JSON write alike. */
static void show_number(struct text *out, enum weft_kind kind, union weft_cell cell)
{
	if (kind <= WEFT_KIND_U64)
		show_unsigned(out, cell.u);
	else if (kind == WEFT_KIND_F32 || kind == WEFT_KIND_F64)
		show_float(out, cell.f, kind == WEFT_KIND_F32);
	else if (kind == WEFT_KIND_BOOL)
		text_puts(out, cell.u ? "true" : "false");
	else
		show_signed(out, cell.i);
}

static void show_members(struct text *out, struct weft_trace *trace, const struct weft_field *field,
			 union weft_cell cell)
{
	bool named = field->kind == WEFT_KIND_STRUCT;
	text_putc(out, named ? '{' : '[');
	for (struct members members = members_of(field, cell); members_next(&members);) {
		struct weft_field member = *members.field;
		member.display = member.display ?: field->display;
		if (members.taken > 1)
			text_puts(out, ", ");
		if (named) {
			show_name(out, member.name);
			text_putc(out, '=');
		}
		show_value(out, trace, &member, members.cell);
	}
	text_putc(out, named ? '}' : ']');
}

void show_value(struct text *out, struct weft_trace *trace, const struct weft_field *field,
		union weft_cell cell)
{
	const char *label = field->kind == WEFT_KIND_ENUM ? field_label(field, cell.i) : NULL;
	if (label) {
		show_name(out, label);
	} else if (field->display == WEFT_DISPLAY_HEX && field->kind <= WEFT_KIND_I64) {
		unsigned bits = 8 << (field->kind - WEFT_KIND_U8) % 4;
		show_hex(out, cell.u & UINT64_MAX >> (64 - bits));
	} else if (field->kind < WEFT_KIND_STRING) {
		show_number(out, field->kind, cell);
	} else if (field->kind == WEFT_KIND_STRING) {
		show_quoted(out, cell.bytes);
	} else if (field->kind == WEFT_KIND_BYTES) {
		text_putc(out, '<');
		show_bytes(out, cell.bytes);
		text_putc(out, '>');
	} else if (field->kind != WEFT_KIND_STACK) {
		show_members(out, trace, field, cell);
	} else if (trace_stack(trace, cell.u)) {
		show_frame(out, trace_stack(trace, cell.u)->frames);
	} else {
		text_puts(out, "none");
	}
}

/* `name` follows an opening brace. Gives the field's place, or field_count. */
static uint32_t placeholder(const struct weft_type *type, const char *name)
{
	uint32_t i = 0;
	for (; i < type->field_count; i++) {
		size_t length = strlen(type->fields[i].name);
		if (strncmp(name, type->fields[i].name, length) == 0 && name[length] == '}')
			break;
	}
	return i;
}

void show_formatted(struct text *out, struct weft_trace *trace, const struct weft_event *event)
{
	const struct weft_type *type = event->type;
	const union weft_cell *cells = event->cells;
	const char *pending = type->format;
	/* A format that repeats a long field many times must not make a line of gigabytes. */
	size_t most = out->length + (1 << 20);
	for (const char *at = pending; out->length < most && (at = strchr(at, '{')); at++) {
		uint32_t i = placeholder(type, at + 1);
		if (i == type->field_count)
			continue;
		text_append_printable(out, pending, at - pending);
		if (type->fields[i].kind == WEFT_KIND_STRING)
			text_append_printable(out, cells[i].bytes->data, cells[i].bytes->size);
		else
			show_value(out, trace, &type->fields[i], cells[i]);
		at += strlen(type->fields[i].name) + 1;
		pending = at + 1;
	}
	show_name(out, pending);
}

void show_json_stack(struct text *out, const struct weft_stack *stack)
{
	text_putc(out, '[');
	for (uint32_t i = 0; stack && i < stack->depth; i++)
		json_string(out, NULL, stack->frames[i].function);
	text_putc(out, ']');
}

static void show_json_members(struct text *out, struct weft_trace *trace,
			      const struct weft_field *field, union weft_cell cell)
{
	bool named = field->kind == WEFT_KIND_STRUCT;
	text_putc(out, named ? '{' : '[');
	for (struct members members = members_of(field, cell); members_next(&members);) {
		json_key(out, named ? members.field->name : NULL);
		show_json_value(out, trace, members.field, members.cell);
	}
	text_putc(out, named ? '}' : ']');
}

void show_json_value(struct text *out, struct weft_trace *trace, const struct weft_field *field,
		     union weft_cell cell)
{
	const char *label = field->kind == WEFT_KIND_ENUM ? field_label(field, cell.i) : NULL;
	bool is_float = field->kind == WEFT_KIND_F32 || field->kind == WEFT_KIND_F64;
	if (label) {
		json_quote(out, label, strlen(label));
	} else if (is_float && !isfinite(cell.f)) {
		text_puts(out, "null");
	} else if (field->kind < WEFT_KIND_STRING) {
		show_number(out, field->kind, cell);
	} else if (field->kind == WEFT_KIND_STRING) {
		json_quote(out, cell.bytes->data, cell.bytes->size);
	} else if (field->kind == WEFT_KIND_BYTES) {
		text_putc(out, '"');
		show_bytes(out, cell.bytes);
		text_putc(out, '"');
	} else if (field->kind == WEFT_KIND_STACK) {
		show_json_stack(out, trace_stack(trace, cell.u));
	} else {
		show_json_members(out, trace, field, cell);
	}
}
