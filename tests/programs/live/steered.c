/* For each line of input, does a little of everything that can be recorded, and then answers. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <weft/emit.h>

WEFT_EVENT(live, red, (i32, round));
WEFT_EVENT(live, blue, (i32, round));

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

__attribute__((noinline)) static void take_locks(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	pthread_rwlock_rdlock(&rwlock);
	pthread_rwlock_unlock(&rwlock);
}

int main(void)
{
	char line[16];
	for (int round = 0; fgets(line, sizeof(line), stdin); round++) {
		WEFT_EMIT(live, red, round);
		WEFT_EMIT(live, blue, round);
		take_locks();
		getpgrp();
		printf("%d\n", round);
		fflush(stdout);
	}
	return 0;
}
