/* Threads, locks, a child and stdio, in terms that any C library has. */
#include "scenario.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;

static void *take_turns(void *parity)
{
	CHECK(pthread_mutex_lock(&lock) == 0);
	for (int i = 0; i < 100; i++) {
		while (turn % 2 != (long)parity)
			CHECK(pthread_cond_wait(&changed, &lock) == 0);
		turn++;
		CHECK(pthread_cond_signal(&changed) == 0);
	}
	CHECK(pthread_mutex_unlock(&lock) == 0);
	return NULL;
}

int main(void)
{
	pthread_t other = spawn(take_turns, (void *)1);
	take_turns(NULL);
	join(other);
	pid_t child = fork();
	if (!child)
		_exit(0);
	reap(child);
	printf("%ld turns\n", turn);
}
