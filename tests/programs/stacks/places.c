/* Spends time in each kind of place that is hard to unwind from. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define SHARE 0.04

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEEP static void in_libc(void)
{
	static int numbers[5000];
	REPEAT_FOR(SHARE)
	qsort(numbers, 5000, sizeof(int), compare);
}

KEEP static void in_vdso(void)
{
	struct timespec now;
	REPEAT_FOR(SHARE)
	for (int i = 0; i < 5000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP static void in_stubs(void)
{
	REPEAT_FOR(SHARE)
	for (int i = 0; i < 50000; i++)
		srand48(i);
}

KEEP static void in_kernel(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	REPEAT_FOR(SHARE)
	if (read(fd, buffer, sizeof(buffer)) < 0)
		abort();
}

KEEP static void handler(int number)
{
	(void)number;
	BURN(SHARE);
}

KEEP static void in_signal(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

KEEP static void in_realigned_frame(int size)
{
	_Alignas(64) char aligned[64];
	char *grown = alloca(size);
	__asm__ volatile("" : : "r"(aligned), "r"(grown) : "memory");
	BURN(SHARE);
}

KEEP static void *in_thread(void *argument)
{
	BURN(SHARE);
	return argument;
}

KEEP static void in_child(void)
{
	BURN(SHARE);
}

int main(int argc, char **argv)
{
	(void)argv;
	in_libc();
	in_vdso();
	in_stubs();
	in_kernel();
	in_signal();
	in_realigned_frame(argc * 100);

	pthread_t thread;
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	if (fork() == 0)
		in_child();
	wait(NULL);
	return 0;
}
