/* locks COUNT: prints the nanoseconds of one uncontended lock and unlock. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void *measure(void *argument)
{
	long count = strtol(argument, NULL, 10);
	double start = now();
	for (long i = 0; i < count; i++) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
	printf("%.2f\n", (now() - start) / (double)count);
	return NULL;
}

/* In a thread, because glibc leaves out the atomic instructions until a program has made one. */
int main(int argc, char **argv)
{
	pthread_t thread;
	if (argc != 2 || pthread_create(&thread, NULL, measure, argv[1]))
		return 2;
	return pthread_join(thread, NULL);
}
