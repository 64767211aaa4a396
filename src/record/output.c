#include "record/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static struct weft_error *open_special(struct output *output, const struct stat *seen)
{
	struct stat opened;
	output->fd = open(output->path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	if (output->fd < 0 || fstat(output->fd, &opened))
		return error_from_errno("cannot open %s", output->path);
	if (opened.st_dev != seen->st_dev || opened.st_ino != seen->st_ino)
		return error_new(EBUSY, "%s was replaced while weft opened it", output->path);
	return NULL;
}

static struct weft_error *keep_previous(struct output *output, const struct stat *seen)
{
	const char *path = output->path;
	if (S_ISLNK(seen->st_mode))
		return error_new(ELOOP, "%s is a symbolic link; give -o the path of a file", path);
	if (!S_ISREG(seen->st_mode))
		return error_new(EISDIR, "%s is not a file; give -o the path of one", path);

	SCOPED(string) *old_path = NULL;
	if (asprintf(&old_path, "%s.old", path) < 0)
		return error_no_memory();
	if (rename(path, old_path))
		return error_from_errno("cannot keep the previous trace as %s", old_path);
	output->old_path = TAKE(old_path);
	return NULL;
}

struct weft_error *output_create(struct output *output, const char *path,
				 const struct caller *owner)
{
	*output = (struct output){ .fd = -1, .path = path };
	struct stat seen;
	if (lstat(path, &seen) == 0) {
		if (S_ISCHR(seen.st_mode) || S_ISFIFO(seen.st_mode))
			return open_special(output, &seen);
		TRY(keep_previous(output, &seen));
	}
	output->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (output->fd < 0)
		return error_from_errno("cannot create %s (-o chooses another place)", path);
	output->created = true;
	/* Some file systems have no owners to change. */
	if (owner && fchown(output->fd, owner->uid, owner->gid) && errno != EPERM)
		return error_from_errno("cannot give %s to user %u", path, owner->uid);
	return NULL;
}

void output_undo(struct output *output)
{
	if (output->old_path)
		rename(output->old_path, output->path);
	else if (output->created)
		unlink(output->path);
}

void output_close(struct output *output)
{
	if (output->fd >= 0)
		close(output->fd);
	free(output->old_path);
}
