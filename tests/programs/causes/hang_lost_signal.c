/*
 * The loader signals before anybody waits, and the waiter checks no condition.
 *
 * Cause: hang in await_config
 * Resource: config_loaded
 * Record: --duration 1s
 */
#include <semaphore.h>

#include "cause.h"

static pthread_mutex_t config_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t config_loaded = PTHREAD_COND_INITIALIZER;
static sem_t bad_luck;

static void *load_config(void *unused)
{
	lock_mutex(&config_lock);
	pthread_cond_signal(&config_loaded);
	unlock_mutex(&config_lock);
	check(sem_post(&bad_luck) == 0);
	return heartbeat(unused);
}

static void await_config(void)
{
	lock_mutex(&config_lock);
	pthread_cond_wait(&config_loaded, &config_lock);
	unlock_mutex(&config_lock);
}

static void *start_service(void *unused)
{
	check(sem_wait(&bad_luck) == 0);
	compute_us(10000);
	await_config();
	return unused;
}

int main(void)
{
	check(sem_init(&bad_luck, 0, 0) == 0);
	start_decoys(IDLE_POOL);
	spawn(load_config, NULL);
	join_thread(spawn(start_service, NULL));
}
