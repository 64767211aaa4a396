/*
 * Usage: shop [SPANS]
 *
 * Each round, `restock` sleeps with the lock while `buy` waits for it. Every name that a program
 * can choose is markup. With SPANS, it only makes that many short spans, and one rare event.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/emit.h>

#define HOSTILE "<!--</script><img src=x onerror=alert(1)>\"'&amp;\xff"

enum {
	ROUNDS = 5,
	SLEEP_MICROSECONDS = 60000,
};

WEFT_EVENT(shop, sale, (u64, round), (str, customer));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken;
static sem_t bought;

__attribute__((noinline)) static void restock(int round)
{
	WEFT_SPAN("restock");
	pthread_mutex_lock(&lock);
	sem_post(&taken);
	{
		WEFT_SPAN(HOSTILE);
		WEFT_TAG(HOSTILE, HOSTILE);
		usleep(SLEEP_MICROSECONDS);
	}
	WEFT_COUNTER(HOSTILE, round);
	pthread_mutex_unlock(&lock);
}

static void *supply(void *unused)
{
	pthread_setname_np(pthread_self(), "<img src=x>");
	for (int round = 0; round < ROUNDS; round++) {
		restock(round);
		sem_wait(&bought);
	}
	return unused;
}

__attribute__((noinline)) static void buy(int round, int receipt)
{
	pthread_mutex_lock(&lock);
	WEFT_EMIT(shop, sale, round, HOSTILE);
	pthread_mutex_unlock(&lock);
	if (write(receipt, "paid\n", 5) != 5)
		abort();
}

static void flood(long spans)
{
	for (long i = 0; i < spans; i++) {
		WEFT_SPAN(i % 2 ? "odd" : "even");
		if (i == spans / 2)
			WEFT_EMIT(shop, sale, i, "the only one");
	}
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		flood(strtol(argv[1], NULL, 10));
		return 0;
	}
	int receipt = open("<img src=x>.txt", O_WRONLY | O_CREAT, 0600);
	pthread_t supplier;
	WEFT_NAME(&lock, HOSTILE);
	WEFT_PHASE(HOSTILE);
	if (sem_init(&taken, 0, 0) || sem_init(&bought, 0, 0) ||
	    pthread_create(&supplier, NULL, supply, NULL))
		return 1;
	for (int round = 0; round < ROUNDS; round++) {
		sem_wait(&taken);
		buy(round, receipt);
		sem_post(&bought);
	}
	return pthread_join(supplier, NULL);
}
