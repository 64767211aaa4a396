/* A library that stands behind the preload, and ends the process at its first real unlock. */
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	(void)mutex;
	return (int)syscall(SYS_exit_group, 0);
}
