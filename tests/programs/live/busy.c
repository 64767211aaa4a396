/* Until it is ended, threads queue for a lock whose holder computes. Prints its pid first. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
	WORKERS = 4
};

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile unsigned long ledger;

__attribute__((noinline)) static void add_up(void)
{
	for (int i = 0; i < 1000000; i++)
		ledger = ledger * 3 + 1;
}

__attribute__((noinline)) static void audit(void)
{
	pthread_mutex_lock(&ledger_lock);
	add_up();
	pthread_mutex_unlock(&ledger_lock);
	usleep(100);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "w\033[2J\xff");
	for (;;)
		audit();
	return unused;
}

int main(void)
{
	printf("running as %d\n", getpid());
	fflush(stdout);
	pthread_t thread;
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&thread, NULL, work, NULL);
	return pause();
}
