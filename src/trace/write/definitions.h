/*
 * All that events refer to by id. The writer's caller adds to it and the background thread writes
 * from it, each with the lock held. A type never changes once it is in `types`, and events reach
 * the background thread through a mutex, so types are read without the lock.
 */
#pragma once

#include <pthread.h>

#include "trace/stored_type.h"
#include "trace/write/appender.h"
#include "trace/write/stack_table.h"

struct definitions {
	pthread_mutex_t lock;
	struct stack_table stacks;
	struct text records; /* of properties and types */
	size_t records_in_file;

	struct intern_table
		encodings;   /* of the types that are not built in, by id - EV_COUNT + 1 */
	uint32_t type_limit; /* no id is this high */
	struct stored_type *types[MAX_TYPES];
};

/* Each of these takes the lock. */
struct weft_error *definitions_add_property(struct definitions *definitions, const char *key,
					    const char *value);
struct weft_error *definitions_add_type(struct definitions *definitions,
					const struct weft_type *type, uint32_t *id);
/* Adds every event of its facility, so that the facility's checksum is the same in every trace. */
struct weft_error *definitions_add_builtin(struct definitions *definitions, uint32_t id,
					   const struct weft_label *syscalls,
					   uint32_t syscall_count);

void definitions_require_stacks(struct definitions *definitions, const uint32_t *stacks,
				size_t count);
/* Has the properties and types written again, in case their first copy comes to harm. */
void definitions_repeat(struct definitions *definitions);
/* `unnamed` is as for stack_table_new_file(). */
void definitions_new_file(struct definitions *definitions, location_list *unnamed);
/* Writes what the file lacks. */
struct weft_error *definitions_write(struct definitions *definitions, struct appender *appender);
/* Writes to an earlier file the names that have come since, and takes them off its list. */
struct weft_error *definitions_write_names(struct definitions *definitions, location_list *unnamed,
					   struct appender *appender);

void definitions_free(struct definitions *definitions);
