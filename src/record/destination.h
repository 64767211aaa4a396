/*
 * The file that a recording goes to. A trace holds command lines and paths, so only its owner may
 * read it. weft often runs as root in a folder that others can write, so it always makes a new file
 * and never writes through a link.
 */
#pragma once

#include "record/caller.h"

struct destination {
	int fd;
	const char *path;
	char *old_path; /* where the previous trace went, or NULL */
	bool created;	/* rather than a device or a pipe */
};

/* Keeps an existing trace as PATH.old. `owner` may be NULL. */
struct weft_error *destination_create(struct destination *destination, const char *path,
				      const struct caller *owner);
/* For a recording that never began: removes the file and brings the previous one back. */
void destination_undo(struct destination *destination);
void destination_close(struct destination *destination);
