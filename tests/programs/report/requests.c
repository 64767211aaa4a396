/* Serves 100 requests. One is slow, because it waits for a worker that is asleep in reconnect(). */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <weft/emit.h>

static sem_t asked, answered;
static int request;

__attribute__((noinline)) static void reconnect(void)
{
	if (usleep(150 * 1000) != 0)
		_exit(1);
}

static void *backend(void *unused)
{
	while (sem_wait(&asked) == 0) {
		if (request == 42)
			reconnect();
		sem_post(&answered);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);
	pthread_create(&thread, NULL, backend, NULL);
	for (request = 0; request < 100; request++) {
		WEFT_SPAN("serve");
		WEFT_TAG("customer", request == 42 ? "unlucky" : "usual");
		WEFT_COUNTER("served", request + 1);
		sem_post(&asked);
		sem_wait(&answered);
	}
}
