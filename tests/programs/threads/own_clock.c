/* Says whether the preload asks libc for the time, by standing in for libc. */
#include <semaphore.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile int asked;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	asked += clock == CLOCK_MONOTONIC;
	return (int)syscall(SYS_clock_gettime, clock, now);
}

int main(void)
{
	sem_t semaphore;
	asked = 0;
	sem_init(&semaphore, 0, 0);
	puts(asked ? "asked" : "not asked");
	return 0;
}
