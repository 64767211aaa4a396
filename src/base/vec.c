#include "base/vec.h"

#include <string.h>

bool vec_grow(void **items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t roomy = MAX(wanted, MAX(*capacity * 2, 4));
	void *grown = reallocarray(*items, roomy, item_size);
	if (!grown)
		return false;
	*items = grown;
	*capacity = roomy;
	return true;
}

bool vec_extend(void **items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted > *capacity && !vec_grow(items, capacity, wanted, item_size))
		return false;
	memset((char *)*items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}
