/*
 * Forked workers share a scoreboard, and flush it while they hold its process-shared mutex.
 *
 * Cause: lock in flush_scoreboard
 */
#include <sys/mman.h>

#include "cause.h"

static pthread_mutex_t *create_shared_mutex(void)
{
	pthread_mutex_t *mutex = mmap(NULL, sizeof(*mutex), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	check(mutex != MAP_FAILED);
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	check(pthread_mutex_init(mutex, &shared) == 0);
	return mutex;
}

static void flush_scoreboard(pthread_mutex_t *scoreboard)
{
	lock_mutex(scoreboard);
	if (!FIXED)
		sleep_us(2400);
	unlock_mutex(scoreboard);
	if (FIXED)
		sleep_us(2400);
}

static void serve_requests(pthread_mutex_t *scoreboard)
{
	for (int i = 0; i < 40; i++) {
		compute_us(300);
		flush_scoreboard(scoreboard);
	}
}

int main(void)
{
	pthread_mutex_t *scoreboard = create_shared_mutex();
	for (int i = 0; i < 4; i++) {
		if (fork() == 0) {
			serve_requests(scoreboard);
			return 0;
		}
	}
	start_decoys(IDLE_POOL | TICKER);
	while (wait(NULL) > 0)
		count_metrics(1);
	stop_decoys();
}
