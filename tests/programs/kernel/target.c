/*
 * Scenarios to attach to. Each prints a line of JSON when it is ready, and runs until its input
 * ends. It fails if a call was interrupted.
 */
#include "scenario.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic int tids[4];

/* Starts a child for each byte of input. */
FRAME static void serve_input(void)
{
	char byte;
	while (CHECK(read(STDIN_FILENO, &byte, 1))) {
		int child = CHECK(fork());
		if (!child)
			_exit(3);
		CHECK(waitpid(child, NULL, 0));
		printf("{\"child\": %d}\n", child);
	}
}

FRAME static void *wait_on_pipe(void *unused)
{
	int ends[2];
	CHECK(pipe(ends));
	pthread_setname_np(pthread_self(), "waiter");
	tids[0] = gettid();
	CHECK(read(ends[0], &(char){ 0 }, 1));
	return unused;
}

static void await_thread(int index)
{
	while (!tids[index])
		usleep(1000);
	await_sleep(tids[index]);
}

FRAME static void idle(void)
{
	start_thread(wait_on_pipe, NULL);
	await_thread(0);
	printf("{\"waiter\": %d}\n", tids[0]);
	serve_input();
}

FRAME static void update_ledger(void)
{
	pthread_mutex_lock(&ledger_lock);
	usleep(5000);
	pthread_mutex_unlock(&ledger_lock);
}

FRAME static void read_ledger(void)
{
	pthread_mutex_lock(&ledger_lock);
	pthread_mutex_unlock(&ledger_lock);
}

static void *keep_updating(void *unused)
{
	for (;;) {
		update_ledger();
		usleep(200);
	}
	return unused;
}

static void *keep_reading(void *unused)
{
	for (;;) {
		read_ledger();
		usleep(200);
	}
	return unused;
}

static void contended(void)
{
	start_thread(keep_updating, NULL);
	for (int i = 0; i < 3; i++)
		start_thread(keep_reading, NULL);
	printf("{\"lock\": %lu}\n", (unsigned long)&ledger_lock);
	serve_input();
}

FRAME static void *restock(void *unused)
{
	pthread_mutex_lock(&stock_lock);
	tids[0] = gettid();
	pthread_mutex_lock(&ledger_lock);
	return unused;
}

FRAME static void *search(void *unused)
{
	tids[1] = gettid();
	pthread_rwlock_rdlock(&index_lock);
	return unused;
}

FRAME static void stuck(void)
{
	pthread_mutex_lock(&ledger_lock);
	pthread_rwlock_wrlock(&index_lock);
	start_thread(restock, NULL);
	start_thread(search, NULL);
	await_thread(0);
	await_thread(1);
	printf("{\"main\": %d, \"restocker\": %d, \"searcher\": %d, \"ledger\": %lu, \"stock\": "
	       "%lu}\n",
	       getpid(), tids[0], tids[1], (unsigned long)&ledger_lock, (unsigned long)&stock_lock);
	pthread_mutex_lock(&stock_lock);
}

static void *doze(void *unused)
{
	pause();
	return unused;
}

static void crowd(void)
{
	for (int i = 1; i < 1000; i++)
		start_thread(doze, NULL);
	puts("{\"threads\": 1000}");
	serve_input();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "idle", idle },
		{ "contended", contended },
		{ "stuck", stuck },
		{ "crowd", crowd },
		{ 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
