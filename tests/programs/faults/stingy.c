/*
 * Preloaded into weft, this fails its allocations from number FAIL_FROM on, FAIL_COUNT of them. It
 * says at the end how many there were. The command that weft starts does not inherit it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static _Atomic unsigned long asked;
static unsigned long first, failures;

static unsigned long setting(const char *name)
{
	const char *text = getenv(name);
	return text ? strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
	first = setting("FAIL_FROM");
	failures = setting("FAIL_COUNT");
	asked = 0;
	unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void end(void)
{
	fprintf(stderr, "%lu allocations\n", asked);
}

/* libdw is spared, since it ends the process when it finds no memory. */
static bool fails(void *caller)
{
	Dl_info library;
	if (asked++ - first >= failures ||
	    (dladdr(caller, &library) && strstr(library.dli_fname, "libdw")))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return fails(__builtin_return_address(0)) ? NULL : __libc_realloc(old, size);
}
