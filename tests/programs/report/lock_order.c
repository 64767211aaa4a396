/* Takes two locks in both orders, never at once, in the way that the argument names. */
#include <pthread.h>
#include <string.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t accounts = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t audit = PTHREAD_RWLOCK_INITIALIZER;
static const char *way;

static int is(const char *name)
{
	return strcmp(way, name) == 0;
}

__attribute__((noinline)) static void *take_both(void *reversed)
{
	pthread_rwlock_t *first = reversed ? &audit : &accounts;
	pthread_rwlock_t *second = reversed ? &accounts : &audit;
	int (*take)(pthread_rwlock_t *) =
		is("readers") ? pthread_rwlock_rdlock : pthread_rwlock_wrlock;
	if (is("gate"))
		pthread_mutex_lock(&gate);
	take(first);
	(is("try") ? pthread_rwlock_trywrlock : take)(second);
	pthread_rwlock_unlock(second);
	pthread_rwlock_unlock(first);
	if (is("gate"))
		pthread_mutex_unlock(&gate);
	return NULL;
}

static void run(void *reversed)
{
	pthread_t thread;
	if (is("one-thread")) {
		take_both(reversed);
		return;
	}
	pthread_create(&thread, NULL, take_both, reversed);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	way = argv[argc - 1];
	for (volatile int round = 0; round < 2; round++) {
		/* A lock that is made again in one place is one row in a report, but a new lock. */
		if (is("recycled") || (is("reused") && round)) {
			pthread_rwlock_destroy(&audit);
			pthread_rwlock_init(&audit, NULL);
		}
		run(round ? &gate : NULL);
	}
}
