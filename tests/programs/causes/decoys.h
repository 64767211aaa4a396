/* Things that look guilty to a profiler and delay nobody. Part of cause.h. */
#pragma once

enum {
	IDLE_POOL = 1, /* threads that wait for the whole run: the longest waits of all */
	TICKER = 2,    /* wakes often, so the process never looks stuck */
	BYSTANDER = 4, /* uses a whole core; only for programs that leave one spare */

	POOL_THREADS = 4,
};

static struct {
	pthread_mutex_t pool_lock;
	pthread_cond_t pool_wanted;
	pthread_mutex_t metrics_lock;
	long requests;
	bool stopping;
	int count;
	pthread_t threads[POOL_THREADS + 2];
} decoys = {
	PTHREAD_MUTEX_INITIALIZER,
	PTHREAD_COND_INITIALIZER,
	PTHREAD_MUTEX_INITIALIZER,
	0,
	false,
	0,
	{ 0 },
};

static inline bool decoys_stopping(void)
{
	return __atomic_load_n(&decoys.stopping, __ATOMIC_RELAXED);
}

/* A harmless hot lock: taken more often than any other, and held for nanoseconds. */
static inline void count_metrics(int times)
{
	for (int i = 0; i < times; i++) {
		lock_mutex(&decoys.metrics_lock);
		decoys.requests++;
		unlock_mutex(&decoys.metrics_lock);
	}
}

static inline void *pool_wait(void *unused)
{
	lock_mutex(&decoys.pool_lock);
	while (!decoys_stopping())
		pthread_cond_wait(&decoys.pool_wanted, &decoys.pool_lock);
	unlock_mutex(&decoys.pool_lock);
	return unused;
}

static inline void *heartbeat(void *unused)
{
	while (!decoys_stopping()) {
		count_metrics(1);
		sleep_us(5000);
	}
	return unused;
}

static inline void *compress_logs(void *unused)
{
	while (!decoys_stopping())
		compute_us(200);
	return unused;
}

static inline void start_decoys(int kinds)
{
	for (int i = 0; (kinds & IDLE_POOL) && i < POOL_THREADS; i++)
		decoys.threads[decoys.count++] = spawn(pool_wait, NULL);
	if (kinds & TICKER)
		decoys.threads[decoys.count++] = spawn(heartbeat, NULL);
	if (kinds & BYSTANDER)
		decoys.threads[decoys.count++] = spawn(compress_logs, NULL);
}

/* An orderly shutdown, which makes a decoy the last thread that the main one waits for. */
static inline void stop_decoys(void)
{
	lock_mutex(&decoys.pool_lock);
	__atomic_store_n(&decoys.stopping, true, __ATOMIC_RELAXED);
	pthread_cond_broadcast(&decoys.pool_wanted);
	unlock_mutex(&decoys.pool_lock);
	for (int i = 0; i < decoys.count; i++)
		join_thread(decoys.threads[i]);
}
