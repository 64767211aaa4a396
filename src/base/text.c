#include "base/text.h"

#include <stdio.h>

#include "base/vec.h"

bool text_grow(struct text *text, size_t more)
{
	if (!text->failed)
		text->failed = !vec_grow((void **)&text->data, &text->capacity,
					 MAX(text->length + more + 1, 64), 1);
	return !text->failed;
}

void text_vprintf(struct text *text, const char *format, va_list args)
{
	if (!text_reserve(text, 0))
		return;
	va_list again;
	va_copy(again, args);
	size_t room = text->capacity - text->length;
	int size = vsnprintf(text->data + text->length, room, format, args);
	if (size >= 0 && text_reserve(text, size)) {
		if ((size_t)size >= room)
			vsnprintf(text->data + text->length, (size_t)size + 1, format, again);
		text->length += size;
	}
	va_end(again);
}

void text_printf(struct text *text, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	text_vprintf(text, format, args);
	va_end(args);
}

size_t utf8_character(const char *bytes, size_t size, uint32_t *code_point)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	uint8_t lead = bytes[0];
	*code_point = lead;
	if (lead < 0x80)
		return 1;
	size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	if (lead < 0xc0 || lead > 0xf4 || length > size)
		return 0;

	uint32_t value = lead & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = value >= 0xd800 && value <= 0xdfff;
	*code_point = value;
	return value < smallest[length] || value > 0x10ffff || surrogate ? 0 : length;
}

void text_append_printable(struct text *text, const char *bytes, size_t size)
{
	size_t pending = 0;
	for (size_t at = 0; at < size;) {
		if (likely(bytes[at] >= ' ' && bytes[at] <= '~')) {
			at++;
			continue;
		}
		uint32_t c;
		size_t length = utf8_character(bytes + at, size - at, &c);
		if (length && !steers_terminal(c)) {
			at += length;
			continue;
		}
		text_append(text, bytes + pending, at - pending);
		if (bytes[at] == '\n')
			text_puts(text, "\\n");
		else if (bytes[at] == '\t')
			text_puts(text, "\\t");
		else
			text_printf(text, "\\x%02x", (uint8_t)bytes[at]);
		pending = ++at;
	}
	text_append(text, bytes + pending, size - pending);
}

const char *text_string(struct text *text)
{
	if (!text_reserve(text, 0))
		return "";
	text->data[text->length] = '\0';
	return text->data;
}

char *text_take(struct text *text)
{
	text_string(text);
	char *string = text->failed ? NULL : TAKE(text->data);
	text_free(text);
	return string;
}

void text_free(struct text *text)
{
	free(text->data);
	*text = (struct text){ 0 };
}
