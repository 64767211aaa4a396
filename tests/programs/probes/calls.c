/* Calls of known number, length and shape. The first argument picks which. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "probed.h"

enum {
	THREADS = 4,
	NAP_MICROSECONDS = 20 * 1000,
};

#ifdef LIKE_GO
__attribute__((used, section(".go.buildinfo"))) static const char mark[] = "Go";
#endif

PROBED long leaf(long n)
{
	return n * 3 + 1;
}

PROBED long middle(long n)
{
	return leaf(n) + leaf(n + 1);
}

/* Ends in a tail call to another module. */
PROBED void nap(unsigned microseconds)
{
	usleep(microseconds);
}

/* Ends in a tail call within this one. */
PROBED void doze(void)
{
	nap(NAP_MICROSECONDS);
}

PROBED void spin(long microseconds)
{
	struct timespec start, now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		for (int i = 0; i < 10000; i++)
			KEEP(i);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
		 microseconds);
}

PROBED int serve(void)
{
	spin(NAP_MICROSECONDS / 2);
	nap(NAP_MICROSECONDS);
	return 0;
}

PROBED const char *describe(int number, const char *name, void *where, long a, long b, long c,
			    long seventh)
{
	KEEP(name);
	KEEP(where);
	return number + a + b + c + seventh > 0 ? "positive" : "negative";
}

static inline __attribute__((always_inline)) long folded_away(long n)
{
	KEEP(n);
	return n * n;
}

PROBED static void *repeat(void *count)
{
	long sum = 0;
	for (long i = 0; i < (long)count; i++)
		sum += middle(folded_away(i % 7));
	return (void *)sum;
}

static void in_threads(long count)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, repeat, (void *)count);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void in_children(char *self, long count)
{
	if (fork() == 0) {
		repeat((void *)count);
		execl(self, self, "repeat", "5", NULL);
	}
	wait(NULL);
	repeat((void *)count);
}

static void in_plugin(const char *path)
{
	for (int round = 0; round < 2; round++) {
		void *library = dlopen(path, RTLD_NOW);
		long (*work)(long) = (long (*)(long))dlsym(library, "plugin_work");
		printf("%ld\n", work(round));
		dlclose(library);
	}
}

static void with_values(void)
{
	/* A string that runs into a page which cannot be read. */
	long size = sysconf(_SC_PAGESIZE);
	char *pages = mmap(0, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(pages, 'x', size);
	mprotect(pages + size, size, PROT_NONE);
	char name[] = "say \"hi\"";

	puts(describe(-5, name, (void *)0x1000, 0, 0, 0, 77));
	describe(1, NULL, NULL, 0, 0, 0, -9);
	describe(2, (const char *)16, NULL, 0, 0, 0, 0);
	describe(3, pages, NULL, 0, 0, 0, 0);
}

/* Keeps calling until its input closes, and checks every result. */
static void *churn(void *stop)
{
	for (long i = 0; !*(volatile int *)stop; i++) {
		if (middle(i) != 6 * i + 5)
			abort();
	}
	return NULL;
}

static void until_told(void)
{
	static volatile int stop;
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, churn, (void *)&stop);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF) {
		printf("%d\n", serve());
		fflush(stdout);
	}
	stop = 1;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void when_told(long count)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF) {
		repeat((void *)count);
		puts("0");
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (strcmp(mode, "repeat") == 0)
		printf("%ld\n", (long)repeat((void *)count));
	if (strcmp(mode, "repeat-when-told") == 0)
		when_told(count);
	if (strcmp(mode, "threads") == 0)
		in_threads(count);
	if (strcmp(mode, "children") == 0)
		in_children(argv[0], count);
	if (strcmp(mode, "plugin") == 0)
		in_plugin(argv[2]);
	if (strcmp(mode, "values") == 0)
		with_values();
	if (strcmp(mode, "until-told") == 0)
		until_told();
	for (long i = 0; strcmp(mode, "serve") == 0 && i < count; i++)
		serve();
	for (long i = 0; strcmp(mode, "doze") == 0 && i < count; i++) {
		nap(0);
		doze();
	}
	return 0;
}
