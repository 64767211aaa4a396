/*
 * Uses known amounts of everything, in functions named for it, while another thread
 * is blocked in a read. Prints the CPU time of the main thread.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
	PAGES = 4000,
	WRITTEN = 3 << 20,
	PROBES = 7,
};

static int pipe_ends[2];

KEEP static void *reader(void *argument)
{
	pthread_setname_np(pthread_self(), "reader");
	char byte;
	return read(pipe_ends[0], &byte, 1) == 1 ? argument : NULL;
}

KEEP static void touch_pages(void)
{
	size_t page = getpagesize();
	volatile char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++)
		memory[i * page] = 1;
}

KEEP static void write_bytes(void)
{
	static char bytes[WRITTEN];
	if (write(open("/dev/null", O_WRONLY), bytes, WRITTEN) != WRITTEN)
		abort();
}

KEEP static void probe_mask(void)
{
	for (int i = 0; i < PROBES; i++)
		umask(022);
	NO_TAIL_CALL();
}

KEEP static void compute(void)
{
	BURN(0.2);
}

KEEP static void nap(void)
{
	usleep(300000);
	NO_TAIL_CALL();
}

int main(void)
{
	pthread_t thread;
	if (pipe(pipe_ends) != 0 || pthread_create(&thread, NULL, reader, NULL) != 0)
		return 1;
	touch_pages();
	write_bytes();
	probe_mask();
	compute();
	if (fork() == 0)
		execlp("sleep", "sleep", "0.25", NULL);
	nap();
	wait(NULL);
	if (write(pipe_ends[1], "", 1) != 1)
		return 1;
	pthread_join(thread, NULL);
	printf("%f\n", cpu_seconds());
	return 3;
}
