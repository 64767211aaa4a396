/*
 * Every message is unpacked in an arena that is mapped for it and unmapped afterwards.
 *
 * Cause: memory in unpack_message
 */
#include <sys/mman.h>

#include "cause.h"

enum {
	ARENA_BYTES = 32 << 10,
	PAGE_BYTES = 4096
};

static void unpack_message(void)
{
	static char *arena;
	if (!FIXED || !arena)
		arena = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
	check(arena != MAP_FAILED);
	for (size_t at = 0; at < ARENA_BYTES; at += PAGE_BYTES)
		arena[at]++;
	if (!FIXED)
		check(munmap(arena, ARENA_BYTES) == 0);
}

static void dispatch_message(void)
{
	compute_us(5);
	count_metrics(3);
}

int main(void)
{
	start_decoys(IDLE_POOL);
	for (int i = 0; i < 9000; i++) {
		unpack_message();
		dispatch_message();
	}
	stop_decoys();
}
