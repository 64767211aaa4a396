/* A running process, as /proc shows it. It may be gone at any moment. */
#pragma once

#include "base/vec.h"

struct code_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	char *path;
};

typedef VEC(struct code_mapping) code_mappings;
typedef VEC(int32_t) id_list;

/* The first executable mapping of each file that is loaded. False if they cannot be read. */
bool process_mappings(int32_t pid, code_mappings *out);
void mappings_free(code_mappings *mappings);
/* A descriptor of the mapped file, or -1. */
int process_open_file(int32_t pid, const struct code_mapping *mapping);
/* Whether the process has ever run or read any of the mapping. True if that is not known. */
bool process_has_touched(int32_t pid, const struct code_mapping *mapping);

bool process_exists(int32_t pid);
/* These append. */
void process_threads(int32_t pid, id_list *out);
void process_children(int32_t pid, id_list *out);

/* Opens /proc/PID/NAME. */
int process_open(int32_t pid, const char *name, int flags);
