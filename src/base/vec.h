/* A growable array. All zeros is an empty one; growing moves the items. */
#pragma once

#include "base/util.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

bool vec_grow(void **items, size_t *capacity, size_t wanted, size_t item_size);
bool vec_extend(void **items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);

/* Each of these three is false when memory runs out, and leaves the array as it was. */
#define vec_reserve(vec, wanted)                \
	(likely((wanted) <= (vec)->capacity) || \
	 vec_grow((void **)&(vec)->items, &(vec)->capacity, (wanted), sizeof(*(vec)->items)))
#define vec_push(vec, ...)                       \
	(vec_reserve((vec), (vec)->count + 1) && \
	 ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))
/* Adds zeroed items until there are at least `wanted`. */
#define vec_cover(vec, wanted)                                                         \
	(likely((wanted) <= (vec)->count) ||                                           \
	 vec_extend((void **)&(vec)->items, &(vec)->count, &(vec)->capacity, (wanted), \
		    sizeof(*(vec)->items)))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define vec_sort(vec, compare)                                                              \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), (compare)) \
		      : (void)0)

/* Declares `item` as a pointer to each item in turn. */
#define vec_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* The index of the first `item` for which `reached` holds, or the count. It holds for all later. */
#define vec_bisect(vec, item, reached)                              \
	({                                                          \
		size_t low_ = 0;                                    \
		for (size_t high_ = (vec)->count; low_ < high_;) {  \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			__auto_type item = &(vec)->items[middle_];  \
			if (reached)                                \
				high_ = middle_;                    \
			else                                        \
				low_ = middle_ + 1;                 \
		}                                                   \
		low_;                                               \
	})
