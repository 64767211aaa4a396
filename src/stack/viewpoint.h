/*
 * Opens files as a traced process would: under its root directory, and with its rights. Paths come
 * from the process and its files, so a recorder that is root must not open them as itself.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum {
	VIEWPOINT_GROUPS = 64
};

struct rights {
	uid_t user;
	gid_t group;
	int group_count;
	gid_t groups[VIEWPOINT_GROUPS];
};

struct viewpoint {
	int root;	   /* a directory, or -1 for the recorder's own root */
	int32_t inner_pid; /* as the process knows itself */
	struct rights rights;
	bool borrowed; /* the process is gone, and may have had fewer rights than these */
};

/*
 * Takes the viewpoint of the first of these processes that is alive, else the recorder's.
 * Borrowed rights follow no symbolic link, other than to what anyone may read.
 */
void viewpoint_open(struct viewpoint *viewpoint, const int32_t *pids, size_t count);
void viewpoint_close(struct viewpoint *viewpoint);

/* These give a descriptor of a regular file, or -1. The second looks under the recorder's root. */
int viewpoint_read(const struct viewpoint *viewpoint, const char *path);
int viewpoint_read_outside(const struct viewpoint *viewpoint, const char *path);

/* The same for a link in /proc, which leads to a file that the process has open already. */
int read_proc_link(const char *path);
