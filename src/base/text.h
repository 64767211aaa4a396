/*
 * A growing string. All zeros is an empty one. A failed allocation is remembered rather than
 * returned, so that a caller can append freely and check once.
 */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/util.h"

struct text {
	char *data; /* not terminated; see text_string() */
	size_t length;
	size_t capacity;
	bool failed;
};

bool text_grow(struct text *text, size_t more);

/* Makes room for `more` bytes and a NUL. */
static inline bool text_reserve(struct text *text, size_t more)
{
	return likely(more < text->capacity - text->length) || text_grow(text, more);
}

static inline void text_append(struct text *text, const void *bytes, size_t size)
{
	if (!size || !text_reserve(text, size))
		return;
	memcpy(text->data + text->length, bytes, size);
	text->length += size;
}

static inline void text_puts(struct text *text, const char *string)
{
	text_append(text, string, strlen(string));
}

static inline void text_putc(struct text *text, char c)
{
	text_append(text, &c, 1);
}

void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(struct text *text, const char *format, va_list args) PRINTF_LIKE(2, 0);

/*
 * Appends someone else's bytes so that a terminal shows them and does not obey them: control
 * characters and invalid UTF-8 become \n, \t or \xNN.
 */
void text_append_printable(struct text *text, const char *bytes, size_t size);

/* The contents so far, terminated. Valid until the next change. */
const char *text_string(struct text *text);
/* Hands over the contents and empties the text. NULL if an allocation failed. */
char *text_take(struct text *text);
void text_free(struct text *text);

#define SCOPED_TEXT __attribute__((cleanup(text_free))) struct text

/* The length of the well-formed UTF-8 character that starts `bytes`, or 0. `size` is not 0. */
size_t utf8_character(const char *bytes, size_t size, uint32_t *code_point);

/* C0 and C1 controls, and the marks that reorder a line. */
static inline bool steers_terminal(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}
