#include "trace/write/rotation.h"

#include <fcntl.h>

#include "base/units.h"

#define NAMING_PATIENCE (2 * SECOND)
#define MAX_CLOSING 32

static void free_closing(struct closing_file *file)
{
	close(file->appender.fd);
	appender_free(&file->appender);
	vec_free(&file->unnamed);
}

struct weft_error *rotation_turn(struct rotation *rotation, struct definitions *definitions,
				 struct appender *appender, uint64_t time)
{
	definitions_repeat(definitions);
	TRY(definitions_write(definitions, appender));
	if (!vec_reserve(&rotation->closing, rotation->closing.count + 1))
		return error_no_memory();
	int fd = fcntl(appender->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_from_errno("cannot finish %s", appender->path);

	struct closing_file *old = &rotation->closing.items[rotation->closing.count++];
	*old = (struct closing_file){ *appender, time, monotonic_now() + NAMING_PATIENCE, { 0 } };
	*appender = (struct appender){ 0 };
	old->appender.fd = fd;
	packer_free(&old->appender.packer);
	old->appender.packer = (struct packer){ 0 };
	definitions_new_file(definitions, &old->unnamed);

	TRY(rotation->options.next_file(rotation->options.context, &fd));
	struct file_header header = { .wall = old->appender.header.wall, .start = time };
	return appender_open(appender, fd, old->appender.path, header);
}

struct weft_error *rotation_settle(struct rotation *rotation, struct definitions *definitions,
				   bool all)
{
	while (rotation->closing.count) {
		struct closing_file *file = rotation->closing.items;
		TRY(definitions_write_names(definitions, &file->unnamed, &file->appender));
		if (file->unnamed.count && !all && rotation->closing.count < MAX_CLOSING &&
		    monotonic_now() < file->deadline)
			break;
		TRY(appender_finish(&file->appender, file->end));
		free_closing(file);
		memmove(file, file + 1, --rotation->closing.count * sizeof(*file));
	}
	return NULL;
}

void rotation_free(struct rotation *rotation)
{
	vec_each(file, &rotation->closing)
		free_closing(file);
	vec_free(&rotation->closing);
}
