/* Calls each wrapped function, well and badly, and prints what it returned and left in errno. */
#include "scenario.h"

#include <fcntl.h>
#include <threads.h>

enum {
	UNTOUCHED = 12345
};

#define SHOW(function, ...)                                                   \
	do {                                                                  \
		errno = UNTOUCHED;                                            \
		int returned = function(__VA_ARGS__);                         \
		printf("%s %d %d\n", #function, returned, errno % UNTOUCHED); \
	} while (0)

static const struct timespec past = { 1, 0 }, senseless = { 1, -1 };
static const clockid_t wrong_clock = CLOCK_PROCESS_CPUTIME_ID;

static void *die_with(void *mutex)
{
	SHOW(pthread_mutex_lock, mutex);
	return NULL;
}

static void mutexes(int type, int protocol, int robust)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robust);
	pthread_mutex_t mutex;
	SHOW(pthread_mutex_init, &mutex, &attributes);
	SHOW(pthread_mutex_clocklock, &mutex, wrong_clock, &past);
	SHOW(pthread_mutex_timedlock, &mutex, &senseless);
	SHOW(pthread_mutex_unlock, &mutex);
	SHOW(pthread_mutex_lock, &mutex);
	SHOW(pthread_mutex_trylock, &mutex);
	SHOW(pthread_mutex_timedlock, &mutex, &past);
	SHOW(pthread_mutex_clocklock, &mutex, CLOCK_REALTIME, &past);
	for (int i = 0; i < (type == PTHREAD_MUTEX_NORMAL ? 1 : 5); i++)
		SHOW(pthread_mutex_unlock, &mutex);
	if (robust) {
		join(spawn(die_with, &mutex));
		SHOW(pthread_mutex_lock, &mutex);
		SHOW(pthread_mutex_unlock, &mutex);
		SHOW(pthread_mutex_lock, &mutex);
		SHOW(pthread_mutex_lock, &mutex);
	}
	SHOW(pthread_mutex_destroy, &mutex);
}

static void rwlocks_and_spinlocks(void)
{
	pthread_rwlock_t rwlock;
	SHOW(pthread_rwlock_init, &rwlock, NULL);
	SHOW(pthread_rwlock_timedrdlock, &rwlock, &senseless);
	SHOW(pthread_rwlock_clockwrlock, &rwlock, wrong_clock, &past);
	SHOW(pthread_rwlock_rdlock, &rwlock);
	SHOW(pthread_rwlock_tryrdlock, &rwlock);
	SHOW(pthread_rwlock_clockrdlock, &rwlock, CLOCK_MONOTONIC, &past);
	SHOW(pthread_rwlock_trywrlock, &rwlock);
	SHOW(pthread_rwlock_timedwrlock, &rwlock, &past);
	for (int i = 0; i < 3; i++)
		SHOW(pthread_rwlock_unlock, &rwlock);
	SHOW(pthread_rwlock_wrlock, &rwlock);
	SHOW(pthread_rwlock_wrlock, &rwlock);
	SHOW(pthread_rwlock_rdlock, &rwlock);
	SHOW(pthread_rwlock_unlock, &rwlock);
	SHOW(pthread_rwlock_destroy, &rwlock);

	pthread_spinlock_t spinlock;
	SHOW(pthread_spin_init, &spinlock, false);
	SHOW(pthread_spin_lock, &spinlock);
	SHOW(pthread_spin_trylock, &spinlock);
	SHOW(pthread_spin_unlock, &spinlock);
	SHOW(pthread_spin_destroy, &spinlock);
}

static void conditions_and_barriers(void)
{
	pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	pthread_cond_t condition;
	SHOW(pthread_cond_init, &condition, NULL);
	SHOW(pthread_cond_wait, &condition, &mutex);
	SHOW(pthread_mutex_lock, &mutex);
	SHOW(pthread_cond_timedwait, &condition, &mutex, &past);
	SHOW(pthread_cond_timedwait, &condition, &mutex, &senseless);
	SHOW(pthread_cond_clockwait, &condition, &mutex, CLOCK_MONOTONIC, &past);
	SHOW(pthread_cond_signal, &condition);
	SHOW(pthread_cond_broadcast, &condition);
	SHOW(pthread_mutex_unlock, &mutex);
	SHOW(pthread_cond_destroy, &condition);

	pthread_barrier_t barrier;
	SHOW(pthread_barrier_init, &barrier, NULL, 0);
	SHOW(pthread_barrier_init, &barrier, NULL, 1);
	SHOW(pthread_barrier_wait, &barrier);
	SHOW(pthread_barrier_destroy, &barrier);
}

static void semaphores(void)
{
	sem_t semaphore;
	SHOW(sem_init, &semaphore, false, 2);
	SHOW(sem_timedwait, &semaphore, &senseless);
	SHOW(sem_clockwait, &semaphore, wrong_clock, &past);
	SHOW(sem_wait, &semaphore);
	SHOW(sem_timedwait, &semaphore, &past);
	SHOW(sem_trywait, &semaphore);
	SHOW(sem_clockwait, &semaphore, CLOCK_MONOTONIC, &past);
	SHOW(sem_post, &semaphore);
	SHOW(sem_destroy, &semaphore);

	char name[32];
	snprintf(name, sizeof(name), "/weft-test-%d", getpid());
	sem_t *named = sem_open(name, O_CREAT | O_EXCL, 0600, 1);
	printf("sem_open %d 0\n", named == SEM_FAILED);
	CHECK(named != SEM_FAILED);
	SHOW(sem_trywait, named);
	SHOW(sem_close, named);
	SHOW(sem_unlink, name);
	SHOW(sem_unlink, name);
}

static mtx_t c11_mutex;
static cnd_t c11_condition;

static int wake_c11(void *unused)
{
	(void)unused;
	mtx_lock(&c11_mutex);
	cnd_signal(&c11_condition);
	mtx_unlock(&c11_mutex);
	return -7;
}

static void c11(void)
{
	SHOW(mtx_init, &c11_mutex, mtx_timed);
	SHOW(cnd_init, &c11_condition);
	SHOW(mtx_lock, &c11_mutex);
	SHOW(mtx_trylock, &c11_mutex);
	SHOW(mtx_timedlock, &c11_mutex, &past);
	SHOW(cnd_timedwait, &c11_condition, &c11_mutex, &past);
	SHOW(cnd_signal, &c11_condition);
	SHOW(cnd_broadcast, &c11_condition);
	thrd_t thread;
	int value;
	CHECK(thrd_create(&thread, wake_c11, NULL) == thrd_success);
	SHOW(cnd_wait, &c11_condition, &c11_mutex);
	SHOW(mtx_unlock, &c11_mutex);
	CHECK(thrd_join(thread, &value) == thrd_success && value == -7);
	cnd_destroy(&c11_condition);
	mtx_destroy(&c11_mutex);
	puts("cnd_destroy 0 0\nmtx_destroy 0 0");
}

static NAMED void *idle(void *unused)
{
	pause();
	return unused;
}

static void threads(void)
{
	pthread_t thread = spawn(idle, NULL);
	CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY);
	CHECK(pthread_timedjoin_np(thread, NULL, &past) == ETIMEDOUT);
	CHECK(pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &past) == ETIMEDOUT);
	CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
	CHECK(pthread_detach(spawn(idle, NULL)) == 0);
}

int main(void)
{
	mutexes(PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, false);
	mutexes(PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE, false);
	mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE, false);
	mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_INHERIT, false);
	mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE, true);
	rwlocks_and_spinlocks();
	conditions_and_barriers();
	semaphores();
	c11();
	threads();
	return 0;
}
