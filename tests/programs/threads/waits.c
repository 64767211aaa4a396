/* Threads that wait for each other in known places. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <threads.h>

enum {
	HOLD_MILLISECONDS = 30
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t *mutex = &lock;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static mtx_t c11_lock;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static _Atomic pid_t waiter;
static bool ready;

static void take(const void *which, bool holder)
{
	if (which == &rwlock)
		holder ? pthread_rwlock_rdlock(&rwlock) : pthread_rwlock_wrlock(&rwlock);
	else if (which == &spinlock)
		pthread_spin_lock(&spinlock);
	else if (which == &c11_lock)
		mtx_lock(&c11_lock);
	else
		pthread_mutex_lock(mutex);
}

static void let_go(const void *which)
{
	if (which == &rwlock)
		pthread_rwlock_unlock(&rwlock);
	else if (which == &spinlock)
		pthread_spin_unlock(&spinlock);
	else if (which == &c11_lock)
		mtx_unlock(&c11_lock);
	else
		pthread_mutex_unlock(mutex);
}

static NAMED void *want(void *which)
{
	waiter = gettid();
	take(which, false);
	let_go(which);
	return NULL;
}

static NAMED void hold(void *which, int milliseconds)
{
	take(which, true);
	pthread_t thread = spawn(want, which);
	if (which != &spinlock)
		await_sleep(&waiter);
	while (!waiter)
		nap(1);
	nap(milliseconds);
	let_go(which);
	join(thread);
}

static void hold_mutex(void)
{
	hold(mutex, HOLD_MILLISECONDS);
}

static void hold_rwlock(void)
{
	hold(&rwlock, HOLD_MILLISECONDS);
}

static void hold_spinlock(void)
{
	pthread_spin_init(&spinlock, false);
	hold((void *)&spinlock, 5 * HOLD_MILLISECONDS);
}

static void hold_c11(void)
{
	mtx_init(&c11_lock, mtx_plain);
	hold(&c11_lock, HOLD_MILLISECONDS);
}

static void hold_long(void)
{
	hold(mutex, 1000);
}

static NAMED void make_mutex(void *memory, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	set(&attributes, value);
	mutex = memory;
	CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

static void hold_robust(void)
{
	make_mutex(&lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	hold_mutex();
}

static void hold_inheriting(void)
{
	make_mutex(&lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	hold_mutex();
}

static NAMED void hold_recursive_on_heap(void)
{
	make_mutex(malloc(sizeof(lock)), pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_lock(mutex);
	pthread_t thread = spawn(want, NULL);
	await_sleep(&waiter);
	take(NULL, true);
	let_go(NULL);
	pthread_mutex_unlock(mutex);
	join(thread);
}

/* The child has the lock at another address. */
static void hold_across_processes(void)
{
	int file = memfd_create("lock", 0);
	CHECK(ftruncate(file, 4096) == 0);
	void *views[2];
	for (int i = 0; i < 2; i++)
		views[i] = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	make_mutex(views[0], pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
	take(NULL, true);
	waiter = fork();
	if (waiter == 0) {
		mutex = views[1];
		want(NULL);
		_exit(0);
	}
	await_sleep(&waiter);
	let_go(NULL);
	reap(waiter);
}

static NAMED void *wait_until_ready(void *unused)
{
	waiter = gettid();
	pthread_mutex_lock(&lock);
	while (!ready)
		pthread_cond_wait(&condition, &lock);
	pthread_mutex_unlock(&lock);
	return unused;
}

/* The waiter's time goes on the mutex, which glibc takes again within pthread_cond_wait(). */
static NAMED void hold_after_signal(void)
{
	pthread_t thread = spawn(wait_until_ready, NULL);
	await_sleep(&waiter);
	pthread_mutex_lock(&lock);
	ready = true;
	pthread_cond_signal(&condition);
	await_sleep(&waiter);
	pthread_mutex_unlock(&lock);
	join(thread);
}

static NAMED void release_by_waiting(void)
{
	pthread_mutex_lock(&lock);
	pthread_t thread = spawn(want, NULL);
	await_sleep(&waiter);
	struct timespec deadline = in_milliseconds(CLOCK_REALTIME, 10);
	CHECK(pthread_cond_timedwait(&condition, &lock, &deadline) == ETIMEDOUT);
	pthread_mutex_unlock(&lock);
	join(thread);
}

static NAMED void signal_rarely(void)
{
	pthread_cond_broadcast(&condition);
}

static NAMED void signal_nobody(void)
{
	for (int i = 0; i < 100000; i++)
		pthread_cond_signal(&condition);
	signal_rarely();
}

static NAMED void *take_and_leave(void *unused)
{
	pthread_mutex_lock(&lock);
	return unused;
}

static void exit_holding(void)
{
	join(spawn(take_and_leave, NULL));
}

static void *unlock_for_another(void *unused)
{
	pthread_mutex_unlock(&lock);
	return unused;
}

static void pass_lock(void)
{
	pthread_mutex_lock(&lock);
	join(spawn(unlock_for_another, NULL));
}

static NAMED void die_holding(void)
{
	pthread_mutex_lock(&lock);
	raise(SIGKILL);
}

static void never_contend(void)
{
	static pthread_mutex_t nested[40];
	for (int i = 0; i < 40; i++)
		pthread_mutex_lock(&nested[i]);
	for (int i = 0; i < 40; i++)
		pthread_mutex_unlock(&nested[i * 7 % 40]);
	for (int i = 0; i < 100000; i++) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
}

static NAMED void *take_permit(void *semaphore)
{
	waiter = gettid();
	sem_wait(semaphore);
	return NULL;
}

static NAMED void post_named(void)
{
	char name[32];
	snprintf(name, sizeof(name), "/weft-test-%d", getpid());
	sem_t *semaphore = sem_open(name, O_CREAT | O_EXCL, 0600, 0);
	CHECK(semaphore != SEM_FAILED && sem_unlink(name) == 0);
	pthread_t thread = spawn(take_permit, semaphore);
	await_sleep(&waiter);
	sem_post(semaphore);
	join(thread);
	puts(name);
}

SCENARIOS(SCENARIO(hold_mutex), SCENARIO(hold_rwlock), SCENARIO(hold_spinlock), SCENARIO(hold_c11),
	  SCENARIO(hold_long), SCENARIO(hold_robust), SCENARIO(hold_inheriting),
	  SCENARIO(hold_recursive_on_heap), SCENARIO(hold_across_processes),
	  SCENARIO(hold_after_signal), SCENARIO(release_by_waiting), SCENARIO(signal_nobody),
	  SCENARIO(exit_holding), SCENARIO(pass_lock), SCENARIO(die_holding),
	  SCENARIO(never_contend), SCENARIO(post_named))
