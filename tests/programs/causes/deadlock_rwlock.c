/*
 * A query holds the schema for reading and wants the log. A migration holds the log and wants the
 * schema for writing.
 *
 * Cause: deadlock in run_query or migrate_schema
 * Record: --duration 1s
 */
#include "cause.h"

static pthread_rwlock_t schema_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t bad_luck;

static void *run_query(void *unused)
{
	check(pthread_rwlock_rdlock(&schema_lock) == 0);
	pthread_barrier_wait(&bad_luck);
	lock_mutex(&log_lock);
	unlock_mutex(&log_lock);
	check(pthread_rwlock_unlock(&schema_lock) == 0);
	return unused;
}

static void *migrate_schema(void *unused)
{
	lock_mutex(&log_lock);
	pthread_barrier_wait(&bad_luck);
	check(pthread_rwlock_wrlock(&schema_lock) == 0);
	check(pthread_rwlock_unlock(&schema_lock) == 0);
	unlock_mutex(&log_lock);
	return unused;
}

int main(void)
{
	check(pthread_barrier_init(&bad_luck, NULL, 2) == 0);
	start_decoys(IDLE_POOL | TICKER);
	pthread_t query = spawn(run_query, NULL);
	pthread_t migration = spawn(migrate_schema, NULL);
	join_thread(query);
	join_thread(migration);
}
