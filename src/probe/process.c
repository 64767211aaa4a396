#include "probe/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "stack/viewpoint.h"

#define DELETED " (deleted)"

enum {
	PATH_SIZE = 96,
	PAGEMAP_BATCH = 512,
	PAGE_PRESENT_OR_SWAPPED = 62, /* the lower of those two bits of an entry */
};

int process_open(int32_t pid, const char *name, int flags)
{
	char path[2 * PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static FILE *open_stream(int32_t pid, const char *name)
{
	int fd = process_open(pid, name, O_RDONLY);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (fd >= 0 && !stream)
		close(fd);
	return stream;
}

static bool parse_mapping(char *line, struct code_mapping *mapping)
{
	char rights[5];
	unsigned major, minor;
	int path_at = 0;
	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &mapping->start, &mapping->end, rights, &mapping->offset, &major, &minor,
		   &mapping->inode, &path_at) != 7)
		return false;
	mapping->device = (uint64_t)major << 32 | minor;
	mapping->path = line + path_at;
	return rights[2] == 'x' && rights[3] == 'p' && mapping->inode && *mapping->path == '/';
}

bool process_mappings(int32_t pid, code_mappings *out)
{
	FILE *maps = open_stream(pid, "maps");
	if (!maps)
		return false;
	SCOPED(string) *line = NULL;
	size_t capacity = 0;
	struct code_mapping mapping;
	while (getline(&line, &capacity, maps) > 0) {
		if (!parse_mapping(line, &mapping))
			continue;
		struct code_mapping *last = out->count ? vec_last(out) : NULL;
		if (last && last->inode == mapping.inode && last->offset < mapping.offset)
			last->end = mapping.end;
		else if ((mapping.path = strdup(mapping.path)) && !vec_push(out, mapping))
			free(mapping.path);
	}
	fclose(maps);
	return out->count;
}

void mappings_free(code_mappings *mappings)
{
	vec_each(mapping, mappings)
		free(mapping->path);
	vec_free(mappings);
}

int process_open_file(int32_t pid, const struct code_mapping *mapping)
{
	char link[PATH_SIZE];
	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);
	struct viewpoint viewpoint;
	viewpoint_open(&viewpoint, &pid, 1);
	int fd = viewpoint_read_link(&viewpoint, link);
	if (fd < 0 && !strstr(mapping->path, DELETED))
		fd = viewpoint_read_mapped(&viewpoint, mapping->path);
	viewpoint_close(&viewpoint);
	return fd;
}

bool process_has_touched(int32_t pid, const struct code_mapping *mapping)
{
	SCOPED_FD fd = process_open(pid, "pagemap", O_RDONLY);
	uint64_t entries[PAGEMAP_BATCH], page_size = sysconf(_SC_PAGESIZE);
	uint64_t end = mapping->end / page_size;
	for (uint64_t page = mapping->start / page_size; page < end; page += PAGEMAP_BATCH) {
		size_t count = MIN(end - page, PAGEMAP_BATCH), size = count * sizeof(*entries);
		if (fd < 0 || pread(fd, entries, size, page * sizeof(*entries)) != (ssize_t)size)
			return true;
		for (size_t i = 0; i < count; i++) {
			if (entries[i] >> PAGE_PRESENT_OR_SWAPPED)
				return true;
		}
	}
	return false;
}

bool process_exists(int32_t pid)
{
	return kill(pid, 0) == 0 || errno != ESRCH;
}

void process_threads(int32_t pid, id_list *out)
{
	char path[PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));) {
		int32_t tid = (int32_t)strtol(entry->d_name, NULL, 10);
		if (tid && !vec_push(out, tid))
			break;
	}
	closedir(folder);
}

void process_children(int32_t pid, id_list *out)
{
	id_list threads = { 0 };
	process_threads(pid, &threads);
	vec_each(tid, &threads) {
		char name[PATH_SIZE];
		snprintf(name, sizeof(name), "task/%d/children", *tid);
		FILE *list = open_stream(pid, name);
		if (!list)
			continue;
		for (int32_t child; fscanf(list, "%d", &child) == 1 && vec_push(out, child);)
			continue;
		fclose(list);
	}
	vec_free(&threads);
}
