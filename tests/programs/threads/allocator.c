/* A library whose malloc() takes a mutex, and is called before any constructor of weft's. */
#include "scenario.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t heap_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

void *malloc(size_t size)
{
	CHECK(pthread_mutex_lock(&heap_lock) == 0);
	void *memory = __libc_malloc(size);
	CHECK(pthread_mutex_unlock(&heap_lock) == 0);
	return memory;
}

void *calloc(size_t count, size_t size)
{
	CHECK(pthread_mutex_lock(&heap_lock) == 0);
	void *memory = __libc_calloc(count, size);
	CHECK(pthread_mutex_unlock(&heap_lock) == 0);
	return memory;
}

__attribute__((constructor)) static void allocate_early(void)
{
	void *volatile memory = malloc(1);
	free(memory);
}
