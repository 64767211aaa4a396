/*
 * A small server that is slower than it should be. `make demo` asks weft why.
 *
 * Eight workers serve requests from a cache. It also has a pool of idle threads, which wait
 * longest, and a background thread, which computes most. Neither is the reason.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	WORKERS = 8,
	IDLE_THREADS = 4,
	REQUESTS_EACH = 1000,
	KEYS = 4096,
	SLOTS = 3072,
	HEADER_BYTES = 16000,
};

struct item {
	uint32_t key;
	char value[1020];
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct item cache[SLOTS];
static int journal;

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_has_work = PTHREAD_COND_INITIALIZER;

static uint32_t parse_header(uint32_t request)
{
	uint32_t hash = request;
	for (int i = 0; i < HEADER_BYTES; i++)
		hash = (hash ^ (hash >> 15) ^ i) * 2654435761U;
	return 1 + (hash >> 8) % KEYS;
}

static int lookup(uint32_t key)
{
	pthread_mutex_lock(&cache_lock);
	int found = cache[key % SLOTS].key == key;
	pthread_mutex_unlock(&cache_lock);
	return found;
}

static void evict_stale(struct item *stale)
{
	if (write(journal, stale, sizeof(*stale)) < 0 || fsync(journal) < 0)
		err(EXIT_FAILURE, "cannot write the journal");
	stale->key = 0;
}

static void store_item(uint32_t key)
{
	struct item *slot = &cache[key % SLOTS];
	pthread_mutex_lock(&cache_lock);
	if (slot->key)
		evict_stale(slot);
	slot->key = key;
	pthread_mutex_unlock(&cache_lock);
}

static void *worker(void *first_request)
{
	for (uint32_t i = 0; i < REQUESTS_EACH; i++) {
		uint32_t key = parse_header(*(uint32_t *)first_request + i);
		if (!lookup(key))
			store_item(key);
	}
	return NULL;
}

static void *pool_wait(void *unused)
{
	pthread_mutex_lock(&pool_lock);
	for (;;)
		pthread_cond_wait(&pool_has_work, &pool_lock);
	return unused;
}

static void *compress_logs(void *unused)
{
	for (volatile uint32_t checksum = 1;; usleep(2000)) {
		for (int i = 0; i < 2000000; i++)
			checksum = checksum * 31 + i;
	}
	return unused;
}

static pthread_t start(void *(*body)(void *), void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, body, argument))
		errx(EXIT_FAILURE, "cannot start a thread");
	return thread;
}

int main(void)
{
	const char *path = "slow_cache.journal";
	journal = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (journal < 0)
		err(EXIT_FAILURE, "cannot create %s", path);

	for (int i = 0; i < IDLE_THREADS; i++)
		start(pool_wait, NULL);
	start(compress_logs, NULL);

	pthread_t workers[WORKERS];
	uint32_t first_requests[WORKERS];
	for (int i = 0; i < WORKERS; i++) {
		first_requests[i] = i * REQUESTS_EACH;
		workers[i] = start(worker, &first_requests[i]);
	}
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);

	unlink(path);
	printf("served %d requests\n", WORKERS * REQUESTS_EACH);
	return EXIT_SUCCESS;
}
