/*
 * Two threads take nested locks a hundred thousand times, in one order, and almost never meet.
 *
 * Cause: none
 */
#include "even_work.h"

enum {
	BUCKETS = 64
};

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t bucket_locks[BUCKETS];
static long buckets[BUCKETS];

static void count_key(unsigned key)
{
	check(pthread_rwlock_rdlock(&table_lock) == 0);
	lock_mutex(&bucket_locks[key % BUCKETS]);
	buckets[key % BUCKETS]++;
	unlock_mutex(&bucket_locks[key % BUCKETS]);
	check(pthread_rwlock_unlock(&table_lock) == 0);
}

static void *counter(void *index)
{
	unsigned seed = *(int *)index;
	for (int i = 0; i < 1500; i++) {
		work_evenly_us(240);
		for (int key = 0; key < 35; key++)
			count_key(rand_r(&seed));
	}
	return NULL;
}

int main(void)
{
	for (int i = 0; i < BUCKETS; i++)
		check(pthread_mutex_init(&bucket_locks[i], NULL) == 0);
	start_decoys(TICKER);
	run_threads(2, counter);
	stop_decoys();
}
