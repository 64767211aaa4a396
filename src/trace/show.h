/* An event's values as text for a terminal, and as JSON. */
#pragma once

#include "base/text.h"
#include "trace/reader.h"

void show_unsigned(struct text *out, uint64_t value);
void show_signed(struct text *out, int64_t value);

/* Strings are quoted, enums labelled, and a stack is its innermost frame. */
void show_value(struct text *out, struct weft_trace *trace, const struct weft_field *field,
		union weft_cell cell);
/* Fills in the type's format, which it must have. What names no field is left as it is. */
void show_formatted(struct text *out, struct weft_trace *trace, const struct weft_event *event);
/* "function (file.c:12)" */
void show_frame(struct text *out, const struct weft_frame *frame);

/* These append a bare value. Bytes are a string of hex digits, and a stack is a list of names. */
void show_json_value(struct text *out, struct weft_trace *trace, const struct weft_field *field,
		     union weft_cell cell);
void show_json_stack(struct text *out, const struct weft_stack *stack);
