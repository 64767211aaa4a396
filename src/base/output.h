/*
 * A file that appears whole or not at all. It is written without a name, or under a temporary one,
 * and takes its own only when committed, so a failure or a signal leaves an older file as it was.
 * What cannot be replaced (a pipe, a device, or "-" for stdout) is written in place. A new file is
 * private, since it tells what a trace does.
 */
#pragma once

#include "base/error.h"

struct output {
	int fd;
	const char *path; /* as the user gave it, for messages */
	char *target;	  /* with links resolved; NULL when writing in place */
	char *temporary;  /* the name that it has meanwhile, or NULL */
};

/* `inputs`, ended by NULL, are files that the output must not replace. `path` is not copied. */
struct weft_error *output_open(const char *path, const char *const *inputs, struct output **out);
struct weft_error *output_write(struct output *output, const void *bytes, size_t size);
struct weft_error *output_commit(struct output *output);
/* Discards the file, unless it was committed. */
void output_free(struct output *output);
DEFINE_SCOPED(output, struct output, output_free)
