/*
 * Does a known amount of everything that an export shows, under names that a careless one would
 * take for syntax. Each round, `holder` computes and sleeps with the lock while `main` waits for
 * it.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>
#include <weft/emit.h>

#define HOSTILE "=1+1,\"q\";#\n\033[2J\xff"

enum {
	ROUNDS = 10,
	WORK_NANOSECONDS = 8000000,
	SLEEP_MICROSECONDS = 4000,
};

enum mood {
	CALM,
	CROSS
};

WEFT_EVENT(test, kinds, (u64, round), (i32, time), (f64, ratio), (bool, odd), (str, text),
	   (enum(CALM, CROSS), mood), (bytes, blob), (array(u32, 2), pair), (seq(i16), list),
	   (x32, select));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken;
static sem_t finished;
static _Atomic uint64_t job;

static long cpu_time(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static __attribute__((noinline)) void compute(void)
{
	for (long end = cpu_time() + WORK_NANOSECONDS; cpu_time() < end;) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

static void *holder(void *unused)
{
	pthread_setname_np(pthread_self(), "=a;b\"c\xff,#");
	for (int round = 1; round <= ROUNDS; round++) {
		WEFT_SPAN(HOSTILE);
		pthread_mutex_lock(&lock);
		WEFT_FLOW_BEGIN("handed", round);
		job = WEFT_SPAN_BEGIN("job");
		sem_post(&taken);
		compute();
		usleep(SLEEP_MICROSECONDS);
		pthread_mutex_unlock(&lock);
		sem_wait(&finished);
	}
	return unused;
}

static __attribute__((noinline)) void take_over(int round)
{
	WEFT_SPAN("take over");
	pthread_mutex_lock(&lock);
	WEFT_FLOW_END("received", round);
	WEFT_SPAN_END(job);
	pthread_mutex_unlock(&lock);
}

int main(void)
{
	WEFT_NAME(&lock, "the lock");
	sem_init(&taken, 0, 0);
	sem_init(&finished, 0, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, holder, NULL);
	for (int round = 1; round <= ROUNDS; round++) {
		sem_wait(&taken);
		take_over(round);
		const uint32_t pair[] = { 7, round };
		const int16_t list[] = { -1, 2, -3 };
		WEFT_EMIT(test, kinds, round, -round, 0.5, round % 2, HOSTILE, CROSS, "\x01\xfe", 2,
			  pair, list, 3, 0xabc);
		WEFT_COUNTER("rounds", round);
		sem_post(&finished);
	}
	pthread_join(thread, NULL);
	return 0;
}
