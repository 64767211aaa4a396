/*
 * Serves the given number of requests, for traces that are long and hold a bit of everything:
 * threads that wait for a queue and for a lock, wake one another, make system calls and compute.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	WORKERS = 3,
	QUEUE_LENGTH = 8,
	READS_PER_REQUEST = 16,
};

static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t queued, room;
static volatile long total;
static int store;

static void serve_request(void)
{
	char record[64];
	for (int i = 0; i < READS_PER_REQUEST; i++) {
		ssize_t size = read(store, record, sizeof(record));
		pthread_mutex_lock(&totals_lock);
		total += size;
		pthread_mutex_unlock(&totals_lock);
	}
}

static void *worker(void *unused)
{
	while (sem_wait(&queued) == 0) {
		serve_request();
		sem_post(&room);
	}
	return unused;
}

int main(int argc, char **argv)
{
	store = open("/dev/zero", O_RDONLY);
	if (argc != 2 || store < 0 || sem_init(&queued, 0, 0) || sem_init(&room, 0, QUEUE_LENGTH))
		return EXIT_FAILURE;
	for (int i = 0; i < WORKERS; i++) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, worker, NULL))
			return EXIT_FAILURE;
	}
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		sem_wait(&room);
		sem_post(&queued);
	}
	for (int i = 0; i < QUEUE_LENGTH; i++)
		sem_wait(&room);
	return EXIT_SUCCESS;
}
