#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static const struct weft_error no_memory = { ENOMEM, "out of memory" };

struct weft_error *error_no_memory(void)
{
	return (struct weft_error *)&no_memory;
}

static struct weft_error *error_from_text(int code, struct text *message)
{
	struct weft_error *error = malloc(sizeof(*error));
	char *string = text_take(message);
	if (!error || !string) {
		free(error);
		free(string);
		return error_no_memory();
	}
	*error = (struct weft_error){ code, string };
	return error;
}

struct weft_error *error_new(int code, const char *format, ...)
{
	struct text message = { 0 };
	va_list args;
	va_start(args, format);
	text_vprintf(&message, format, args);
	va_end(args);
	return error_from_text(code, &message);
}

struct weft_error *error_from_errno(const char *format, ...)
{
	int code = errno;
	struct text message = { 0 };
	va_list args;
	va_start(args, format);
	text_vprintf(&message, format, args);
	va_end(args);

	char description[128];
	text_printf(&message, ": %s", strerror_r(code, description, sizeof(description)));
	return error_from_text(code, &message);
}

void error_free(struct weft_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error);
}
