#include "base/intern.h"

#include <string.h>
#include <xxhash.h>

/* Leaves in *hash the key under which the bytes are, or would go. Collisions take the next key. */
static uint32_t look_up(const struct intern_table *table, const void *bytes, size_t size,
			uint64_t *hash)
{
	for (*hash = XXH3_64bits(bytes, size);; ++*hash) {
		uint32_t number = map_get(&table->by_hash, *hash);
		if (!number)
			return 0;
		const struct interned *copy = intern_at(table, number);
		if (copy->size == size && (!size || memcmp(copy->bytes, bytes, size) == 0))
			return number;
	}
}

uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size)
{
	uint64_t hash;
	return look_up(table, bytes, size, &hash);
}

uint32_t intern(struct intern_table *table, const void *bytes, size_t size)
{
	uint64_t hash;
	uint32_t number = look_up(table, bytes, size, &hash);
	if (number)
		return number;

	number = table->copies.count + 1;
	char *copy = malloc(size + 1);
	if (!copy || !vec_reserve(&table->copies, number) ||
	    !map_put(&table->by_hash, hash, number)) {
		free(copy);
		return 0;
	}
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	table->copies.items[table->copies.count++] = (struct interned){ copy, size };
	return number;
}

const char *intern_string(struct intern_table *table, const char *string)
{
	uint32_t number = intern(table, string, strlen(string));
	return number ? intern_at(table, number)->bytes : NULL;
}

void intern_free(struct intern_table *table)
{
	vec_each(copy, &table->copies)
		free(copy->bytes);
	vec_free(&table->copies);
	map_free(&table->by_hash);
}
