/*
 * Writes JSON on one line into a text. Each call takes the member's key, or NULL inside an array
 * and at the top, and puts in the commas.
 */
#pragma once

#include "base/text.h"

void json_open_object(struct text *out, const char *key);
void json_close_object(struct text *out);
void json_open_array(struct text *out, const char *key);
void json_close_array(struct text *out);

void json_null(struct text *out, const char *key);
void json_bool(struct text *out, const char *key, bool value);
void json_int(struct text *out, const char *key, int64_t value);
void json_uint(struct text *out, const char *key, uint64_t value);
/* Up to nine significant digits; null for what JSON cannot say. */
void json_number(struct text *out, const char *key, double value);
/* NULL gives null. */
void json_string(struct text *out, const char *key, const char *value);
/* Bytes that are not UTF-8 become U+FFFD. */
void json_sized_string(struct text *out, const char *key, const char *bytes, size_t size);
/* Only the comma and the key: the caller appends the value. */
void json_key(struct text *out, const char *key);
/* Only the string, in its quotes. */
void json_quote(struct text *out, const char *bytes, size_t size);
