/*
 * The producer forgets to signal, and the consumer gets each job only when its timed wait expires.
 *
 * Cause: sleep in next_job
 */
#include <semaphore.h>
#include <time.h>

#include "cause.h"

enum {
	JOBS = 25,
	PATIENCE_NS = 15000000,
	NS_PER_SECOND = 1000000000
};

static pthread_mutex_t inbox_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t inbox_filled = PTHREAD_COND_INITIALIZER;
static int inbox;
static sem_t done;

static void next_job(void)
{
	lock_mutex(&inbox_lock);
	while (!inbox) {
		struct timespec limit;
		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_sec += (limit.tv_nsec + PATIENCE_NS) / NS_PER_SECOND;
		limit.tv_nsec = (limit.tv_nsec + PATIENCE_NS) % NS_PER_SECOND;
		pthread_cond_timedwait(&inbox_filled, &inbox_lock, &limit);
	}
	inbox--;
	unlock_mutex(&inbox_lock);
}

static void *consumer(void *unused)
{
	for (int i = 0; i < JOBS; i++) {
		next_job();
		compute_us(1500);
		check(sem_post(&done) == 0);
	}
	return unused;
}

static void submit_job(void)
{
	compute_us(1500);
	lock_mutex(&inbox_lock);
	inbox++;
	if (FIXED)
		pthread_cond_signal(&inbox_filled);
	unlock_mutex(&inbox_lock);
}

int main(void)
{
	check(sem_init(&done, 0, 0) == 0);
	start_decoys(IDLE_POOL | TICKER);
	pthread_t thread = spawn(consumer, NULL);
	for (int i = 0; i < JOBS; i++) {
		submit_job();
		check(sem_wait(&done) == 0);
	}
	join_thread(thread);
	stop_decoys();
}
