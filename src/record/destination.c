#include "record/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static struct weft_error *open_special(struct destination *destination, const struct stat *seen)
{
	struct stat opened;
	destination->fd = open(destination->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	if (destination->fd < 0 || fstat(destination->fd, &opened))
		return error_from_errno("cannot open %s", destination->path);
	if (opened.st_dev != seen->st_dev || opened.st_ino != seen->st_ino)
		return error_new(EBUSY, "%s was replaced while weft opened it", destination->path);
	return NULL;
}

static struct weft_error *keep_previous(struct destination *destination, const struct stat *seen)
{
	const char *path = destination->path;
	if (S_ISLNK(seen->st_mode))
		return error_new(ELOOP, "%s is a symbolic link; give -o the path of a file", path);
	if (!S_ISREG(seen->st_mode))
		return error_new(EISDIR, "%s is not a file; give -o the path of one", path);

	SCOPED(string) *old_path = NULL;
	if (asprintf(&old_path, "%s.old", path) < 0)
		return error_no_memory();
	if (rename(path, old_path))
		return error_from_errno("cannot keep the previous trace as %s", old_path);
	destination->old_path = TAKE(old_path);
	return NULL;
}

struct weft_error *destination_create(struct destination *destination, const char *path,
				      const struct caller *owner)
{
	*destination = (struct destination){ .fd = -1, .path = path };
	struct stat seen;
	if (lstat(path, &seen) == 0) {
		if (S_ISCHR(seen.st_mode) || S_ISFIFO(seen.st_mode))
			return open_special(destination, &seen);
		TRY(keep_previous(destination, &seen));
	}
	destination->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (destination->fd < 0)
		return error_from_errno("cannot create %s (-o chooses another place)", path);
	destination->created = true;
	/* Some file systems have no owners to change. */
	if (owner && fchown(destination->fd, owner->uid, owner->gid) && errno != EPERM)
		return error_from_errno("cannot give %s to user %u", path, owner->uid);
	return NULL;
}

void destination_undo(struct destination *destination)
{
	if (destination->old_path)
		rename(destination->old_path, destination->path);
	else if (destination->created)
		unlink(destination->path);
}

void destination_close(struct destination *destination)
{
	if (destination->fd >= 0)
		close(destination->fd);
	free(destination->old_path);
}
