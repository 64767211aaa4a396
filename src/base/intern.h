/*
 * Numbers distinct byte strings 1, 2, 3... and keeps one copy of each. A copy never moves, is
 * aligned for any type and is followed by a NUL. All zeros is an empty table.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct interned {
	void *bytes;
	size_t size;
};

struct intern_table {
	struct map by_hash;
	VEC(struct interned) copies;
};

/* The number of these bytes, new if need be. 0 when memory runs out. */
uint32_t intern(struct intern_table *table, const void *bytes, size_t size);
/* 0 if the bytes are not in the table. */
uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size);
/* The table's own copy of a string. NULL when memory runs out. */
const char *intern_string(struct intern_table *table, const char *string);
void intern_free(struct intern_table *table);

static inline const struct interned *intern_at(const struct intern_table *table, uint32_t number)
{
	return &table->copies.items[number - 1];
}
