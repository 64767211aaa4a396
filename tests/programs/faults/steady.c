/*
 * steady LEDGER BURST: threads emit numbered events, BURST at a time, until standard input ends.
 * They also meet at a lock and start threads and processes, so that a fault can strike anywhere.
 * The ledger is a mapped file, and so tells how far each thread got even after SIGKILL.
 */
#include "../threads/scenario.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <weft/emit.h>

WEFT_EVENT(steady, step, (u32, worker), (u64, number));

enum {
	WORKERS = 3,
	SLICES = 1024,
	SLICE_NANOSECONDS = 10 * 1000 * 1000,
};

static volatile struct ledger {
	uint64_t begun, done;
	/* A ring of what was done by when, on CLOCK_MONOTONIC. */
	struct {
		uint64_t time, done;
	} slices[SLICES];
} * ledgers;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool ending;
static long burst;

static void note_time(volatile struct ledger *ledger)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	ledger->slices[time / SLICE_NANOSECONDS % SLICES].time = time;
	ledger->slices[time / SLICE_NANOSECONDS % SLICES].done = ledger->done;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void start_others(void)
{
	join(spawn(do_nothing, NULL));
	pid_t child = fork();
	if (!child)
		_exit(0);
	reap(child);
}

static void *work(void *number)
{
	volatile struct ledger *ledger = &ledgers[(long)number];
	for (int round = 1; !ending; round++) {
		for (long i = 0; i < burst; i++) {
			ledger->begun++;
			WEFT_EMIT(steady, step, (long)number, ledger->done);
			ledger->done++;
		}
		note_time(ledger);
		CHECK(pthread_mutex_lock(&lock) == 0);
		nap(1);
		CHECK(pthread_mutex_unlock(&lock) == 0);
		if (round % 16 == 0)
			start_others();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	burst = strtol(argv[2], NULL, 10);
	size_t size = WORKERS * sizeof(*ledgers);
	int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	CHECK(ftruncate(fd, size) == 0);
	ledgers = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ledgers != MAP_FAILED);
	printf("%d\n", getpid());
	fflush(stdout);

	pthread_t workers[WORKERS];
	for (long i = 0; i < WORKERS; i++)
		workers[i] = spawn(work, (void *)i);
	while (getchar() != EOF)
		continue;
	ending = true;
	for (int i = 0; i < WORKERS; i++)
		join(workers[i]);
	puts("finished");
	return 7;
}
