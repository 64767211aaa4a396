/* Small macros that every layer outside the traced process uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first) __attribute__((format(printf, format_at, first)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* These evaluate their arguments twice. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* For a buffer that is gone through in order, and that another CPU had last. */
static inline void read_ahead(const void *position)
{
	__builtin_prefetch((const char *)position + 1024);
}

static inline void write_ahead(const void *position)
{
#ifdef __x86_64__
	/* The builtin asks only for reading, unless the compiler is told of a newer processor. */
	__asm__("prefetchw 1024(%0)" : : "r"(position));
#else
	__builtin_prefetch((const char *)position + 1024, 1);
#endif
}

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * Scope guards. After DEFINE_SCOPED(thing, struct thing, thing_free), a variable declared as
 * `SCOPED(thing) *t` is freed when it goes out of scope, unless TAKE(t) has passed it on.
 */
#define DEFINE_SCOPED(name, type, release)                       \
	typedef type scoped_##name##_t;                          \
	static inline void scoped_##name##_release(type **guard) \
	{                                                        \
		if (*guard)                                      \
			release(*guard);                         \
	}
#define SCOPED(name) __attribute__((cleanup(scoped_##name##_release), unused)) scoped_##name##_t
#define TAKE(variable)                                   \
	({                                               \
		__typeof__(variable) taken = (variable); \
		(variable) = NULL;                       \
		taken;                                   \
	})

DEFINE_SCOPED(string, char, free)

static inline void scoped_fd_release(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
#define SCOPED_FD __attribute__((cleanup(scoped_fd_release), unused)) int
