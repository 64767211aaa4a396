/*
 * Workers resolve names through a helper process, and hold the cache's lock during the round trip
 * although nearly every lookup would be a hit.
 *
 * Cause: lock in resolve_name
 * Resource: names_lock
 */
#include <sys/socket.h>

#include "cause.h"

enum {
	WORKERS = 4
};

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static int resolvers[WORKERS];

static void answer_queries(int connection)
{
	char query;
	while (read(connection, &query, 1) == 1) {
		sleep_us(3000);
		check(write(connection, &query, 1) == 1);
	}
}

static void resolve_name(int resolver, bool cached)
{
	char name = 'a';
	lock_mutex(&names_lock);
	if (FIXED)
		unlock_mutex(&names_lock);
	if (!cached)
		check(write(resolver, &name, 1) == 1 && read(resolver, &name, 1) == 1);
	if (!FIXED)
		unlock_mutex(&names_lock);
}

static void *crawler(void *index)
{
	for (int i = 0; i < 300; i++) {
		resolve_name(resolvers[*(int *)index], i % 10 != 0);
		compute_us(30);
	}
	return NULL;
}

int main(void)
{
	for (int i = 0; i < WORKERS; i++) {
		int ends[2];
		check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
		if (fork() == 0) {
			close(ends[0]);
			answer_queries(ends[1]);
			return 0;
		}
		close(ends[1]);
		resolvers[i] = ends[0];
	}
	start_decoys(IDLE_POOL | BYSTANDER);
	run_threads(WORKERS, crawler);
	stop_decoys();
}
