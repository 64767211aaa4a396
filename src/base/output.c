#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"

static bool is_among(const struct stat *file, const char *const *paths)
{
	for (; *paths; paths++) {
		struct stat other;
		if (stat(*paths, &other) == 0 && other.st_dev == file->st_dev &&
		    other.st_ino == file->st_ino)
			return true;
	}
	return false;
}

/* NULL when memory runs out. */
static char *folder_of(const char *path)
{
	SCOPED(string) *copy = strdup(path);
	return copy ? strdup(dirname(copy)) : NULL;
}

static char *temporary_name(const char *target)
{
	SCOPED(string) *folder = folder_of(target);
	if (!folder)
		return NULL;
	SCOPED_TEXT name = { 0 };
	text_printf(&name, "%s/.weft-%d-%" PRIx64, folder, getpid(), monotonic_now());
	return text_take(&name);
}

/* Leaves errno set if it fails. A nameless file can be given a name only through /proc. */
static void create_beside_target(struct output *output, mode_t mode)
{
	SCOPED(string) *folder = output->target ? folder_of(output->target) : NULL;
	if (!folder)
		return;
	if (access("/proc/self/fd", X_OK) == 0)
		output->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (output->fd >= 0)
		return;
	SCOPED(string) *name = temporary_name(output->target);
	if (name)
		output->fd = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (output->fd >= 0)
		output->temporary = TAKE(name);
}

struct weft_error *output_open(const char *path, const char *const *inputs, struct output **out)
{
	SCOPED(output) *output = malloc(sizeof(*output));
	if (!output)
		return error_no_memory();
	*output = (struct output){ .fd = -1, .path = path };

	struct stat old;
	if (strcmp(path, "-") == 0) {
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (stat(path, &old) != 0) {
		output->target = strdup(path);
		create_beside_target(output, S_IRUSR | S_IWUSR);
	} else if (!S_ISREG(old.st_mode)) {
		output->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else if (is_among(&old, inputs)) {
		return error_new(EINVAL, "%s is also an input; choose another output", path);
	} else if (access(path, W_OK) == 0) {
		output->target = realpath(path, NULL);
		create_beside_target(output, old.st_mode & ACCESSPERMS);
	}
	if (output->fd < 0)
		return error_from_errno("cannot write %s", path);
	*out = TAKE(output);
	return NULL;
}

struct weft_error *output_write(struct output *output, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(output->fd, (const char *)bytes + done, size - done);
		if (written >= 0)
			done += written;
		else if (errno != EINTR)
			return error_from_errno("cannot write %s", output->path);
	}
	return NULL;
}

/* A link cannot replace a file, so the nameless one gets a temporary name first. */
static bool give_name(struct output *output)
{
	char self[32];
	snprintf(self, sizeof(self), "/proc/self/fd/%d", output->fd);
	SCOPED(string) *name = temporary_name(output->target);
	if (!name || linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
		return false;
	output->temporary = TAKE(name);
	return true;
}

struct weft_error *output_commit(struct output *output)
{
	if (!output->target)
		return NULL;
	if ((!output->temporary && !give_name(output)) ||
	    rename(output->temporary, output->target) != 0)
		return error_from_errno("cannot write %s", output->path);
	free(TAKE(output->temporary));
	return NULL;
}

void output_free(struct output *output)
{
	if (output->temporary)
		unlink(output->temporary);
	if (output->fd >= 0)
		close(output->fd);
	free(output->temporary);
	free(output->target);
	free(output);
}
