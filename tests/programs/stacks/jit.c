/* Calls back through generated code that keeps a frame pointer, and names it as perf asks. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#if defined(__x86_64__)
/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#endif

KEEP static void called_back(void)
{
	BURN(0.06);
}

int main(void)
{
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	memcpy(page, code, sizeof(code));
	mprotect(page, sizeof(code), PROT_READ | PROT_EXEC);
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(called_back);

	/* Late, as the JVM does. */
	char map[32];
	snprintf(map, sizeof(map), "/tmp/perf-%d.map", getpid());
	FILE *file = fopen(map, "w");
	if (!file)
		return 1;
	fprintf(file, "%lx %zx JS:*generated app.js:1\n", (uintptr_t)page, sizeof(code));
	fclose(file);
	puts(map);
	return 0;
}
