/* calls COUNT: prints the nanoseconds of CPU time, page faults included, that one call takes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double cpu_time(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Long enough for the peer to patch. */
__attribute__((noinline)) unsigned long stir(unsigned long state)
{
	__asm__ volatile("" : "+r"(state));
	return (state ^ state >> 7) * 31 + 1;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	long count = strtol(argv[1], NULL, 10);
	unsigned long state = 1;
	double start = cpu_time();
	for (long i = 0; i < count; i++)
		state = stir(state);
	printf("%lu %.2f\n", state, (cpu_time() - start) / (double)count);
	return 0;
}
