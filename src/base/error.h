/*
 * Errors are objects. A function that can fail returns NULL on success, or an error that the
 * caller frees, and gives its result through the last argument. The message is for a person: it
 * names the cause and, where there is one, the remedy.
 */
#pragma once

#include "base/util.h"

struct weft_error {
	int code; /* the nearest errno value */
	char *message;
};

struct weft_error *error_new(int code, const char *format, ...) PRINTF_LIKE(2, 3)
	__attribute__((returns_nonnull));
/* Takes the code from errno, and ends the message with its description. */
struct weft_error *error_from_errno(const char *format, ...) PRINTF_LIKE(1, 2)
	__attribute__((returns_nonnull));
/* Needs no memory itself. */
struct weft_error *error_no_memory(void) __attribute__((returns_nonnull));
/* Accepts NULL. */
void error_free(struct weft_error *error);

DEFINE_SCOPED(error, struct weft_error, error_free)

/* Returns from the calling function with the error of `call`, if it has one. */
#define TRY(call)                                   \
	do {                                        \
		struct weft_error *tried_ = (call); \
		if (unlikely(tried_))               \
			return tried_;              \
	} while (0)
