/*
 * A program to fly: flyer STEP... does each step in turn, and prints how many ticks it has emitted.
 *
 *   ticks=N      emit N numbered events that do not compress
 *   threads=N    start N short-lived threads, one after another
 *   churn=S      for S seconds, emit ticks, and start short-lived threads and processes
 *   span=NAME    spend 300 ms in a span          lock    wait 300 ms for a lock
 *   idle         wait 300 ms on a condition      deadlock
 *   ask          ask for a snapshot              crash, child-crash
 *   pause        print a line, and wait for one
 */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft/emit.h>

WEFT_EVENT(flyer, tick, (u64, number), (u64, noise));

#define STALL_MICROSECONDS 300000
#ifdef __clang__
#define NAMED __attribute__((noinline))
#else
#define NAMED __attribute__((noipa))
#endif

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static uint64_t ticks;

static NAMED void emit_ticks(uint64_t count)
{
	static uint64_t noise;
	for (; count; count--, ticks++) {
		noise = noise * 6364136223846793005 + 1442695040888963407;
		WEFT_EMIT(flyer, tick, ticks, noise);
	}
}

static void *be_brief(void *unused)
{
	WEFT_SPAN("brief");
	return unused;
}

static void start_threads(int count)
{
	while (count--) {
		pthread_t thread;
		pthread_create(&thread, NULL, be_brief, NULL);
		pthread_join(thread, NULL);
	}
}

static void churn(int seconds)
{
	time_t end = time(NULL) + seconds;
	for (unsigned round = 0; time(NULL) < end; round++) {
		start_threads(1);
		emit_ticks(200);
		pid_t child;
		if (round % 20 == 0 && posix_spawnp(&child, "true", NULL, NULL,
						    (char *[]){ "true", NULL }, environ) == 0)
			waitpid(child, NULL, 0);
		usleep(4000);
	}
}

static NAMED void *hold_ledger(void *for_ever)
{
	pthread_mutex_lock(&ledger_lock);
	pthread_barrier_wait(&both);
	if (for_ever)
		pthread_mutex_lock(&other_lock);
	usleep(STALL_MICROSECONDS);
	pthread_mutex_unlock(&ledger_lock);
	return NULL;
}

static NAMED void want_ledger(void *for_ever)
{
	pthread_t holder;
	pthread_barrier_init(&both, NULL, 2);
	pthread_mutex_lock(&other_lock);
	pthread_create(&holder, NULL, hold_ledger, for_ever);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&ledger_lock);
	pthread_mutex_unlock(&ledger_lock);
	pthread_mutex_unlock(&other_lock);
	pthread_join(holder, NULL);
}

static void idle(void)
{
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	struct timespec until;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += STALL_MICROSECONDS * 1000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	pthread_mutex_lock(&other_lock);
	pthread_cond_timedwait(&never, &other_lock, &until);
	pthread_mutex_unlock(&other_lock);
}

static void crash(void)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	raise(SIGSEGV);
}

static void do_step(const char *step, const char *value)
{
	if (strcmp(step, "ticks") == 0) {
		emit_ticks(strtoull(value, NULL, 10));
	} else if (strcmp(step, "churn") == 0) {
		churn(atoi(value));
	} else if (strcmp(step, "threads") == 0) {
		start_threads(atoi(value));
	} else if (strcmp(step, "span") == 0) {
		WEFT_SPAN(value);
		usleep(STALL_MICROSECONDS);
	} else if (strcmp(step, "lock") == 0 || strcmp(step, "deadlock") == 0) {
		want_ledger(*step == 'd' ? &both : NULL);
	} else if (strcmp(step, "idle") == 0) {
		idle();
	} else if (strcmp(step, "ask") == 0) {
		WEFT_SNAPSHOT("odd order");
	} else if (strcmp(step, "crash") == 0 || (strcmp(step, "child-crash") == 0 && !fork())) {
		crash();
	} else if (strcmp(step, "child-crash") == 0) {
		wait(NULL);
	} else {
		puts("paused");
		fflush(stdout);
		getchar();
	}
}

int main(int argc, char **argv)
{
	WEFT_SPAN("whole run");
	for (int i = 1; i < argc; i++) {
		char *value = argv[i];
		const char *step = strsep(&value, "=");
		do_step(step, value ?: "");
	}
	printf("%llu\n", (unsigned long long)ticks);
	return 0;
}
