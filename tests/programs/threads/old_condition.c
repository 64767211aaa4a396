/* Uses conditions as a program from before glibc 2.3.2 does: they are a pointer and no more. */
#include "scenario.h"

__asm__(".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5");
__asm__(".symver pthread_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
__asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
__asm__(".symver pthread_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");

int main(void)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t condition;
	memset(&condition, 0x54, sizeof(condition));
	struct timespec deadline = in_milliseconds(CLOCK_REALTIME, 1);
	CHECK(pthread_cond_init(&condition, NULL) == 0 && pthread_mutex_lock(&mutex) == 0);
	CHECK(pthread_cond_timedwait(&condition, &mutex, &deadline) == ETIMEDOUT);
	CHECK(pthread_cond_signal(&condition) == 0 && pthread_cond_destroy(&condition) == 0);
	for (size_t i = sizeof(void *); i < sizeof(condition); i++)
		CHECK(condition.__size[i] == 0x54);
	return 0;
}
