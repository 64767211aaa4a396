/*
 * An MPI job whose last rank is slow in a known function. The argument says how the others come to
 * wait for it.
 */
#include <mpi.h>
#include <string.h>
#include <time.h>

#define NAMED __attribute__((noinline))

enum {
	ROUNDS = 20,
	LARGE = 1 << 20, /* too much to be sent before the receive is posted */
};

static int rank, ranks;
static char outgoing[LARGE], incoming[2][LARGE];

static double cpu_milliseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void compute(double milliseconds)
{
	for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static NAMED void relax(void)
{
	compute(1);
}

static NAMED void refine_mesh(void)
{
	if (rank == ranks - 1)
		compute(25);
}

static NAMED void collective(void)
{
	double residual = rank;
	MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static NAMED void late_sender(void)
{
	for (int peer = 0; rank == ranks - 1 && peer < rank; peer++)
		MPI_Send(outgoing, 8, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
	if (rank < ranks - 1)
		MPI_Recv(incoming, 8, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
}

static NAMED void late_receiver(void)
{
	for (int peer = 0; rank == ranks - 1 && peer < rank; peer++)
		MPI_Recv(incoming, LARGE, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (rank < ranks - 1)
		MPI_Send(outgoing, LARGE, MPI_CHAR, ranks - 1, 0, MPI_COMM_WORLD);
}

static NAMED void halo(void)
{
	MPI_Request requests[4];
	for (int side = 0; side < 2; side++) {
		int peer = (rank + (side ? 1 : ranks - 1)) % ranks;
		MPI_Irecv(incoming[side], 512, MPI_CHAR, peer, side, MPI_COMM_WORLD,
			  &requests[side]);
		MPI_Isend(outgoing, 512, MPI_CHAR, peer, !side, MPI_COMM_WORLD,
			  &requests[2 + side]);
	}
	MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static NAMED void polling(void)
{
	MPI_Request request;
	MPI_Ibarrier(MPI_COMM_WORLD, &request);
	for (int done = 0; !done;)
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Everybody receives first. */
static NAMED void deadlock(void)
{
	MPI_Recv(incoming, 8, MPI_CHAR, (rank + 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Send(outgoing, 8, MPI_CHAR, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD);
}

/* The first rank waits for a message that nobody sends. */
static NAMED void forgotten(void)
{
	if (!rank)
		MPI_Recv(incoming, 8, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	relax();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*exchange)(void);
	} patterns[] = {
		{ "collective", collective },
		{ "late_sender", late_sender },
		{ "late_receiver", late_receiver },
		{ "halo", halo },
		{ "polling", polling },
		{ "deadlock", deadlock },
		{ "forgotten", forgotten },
	};
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (size_t i = 0; i < sizeof(patterns) / sizeof(*patterns); i++) {
		for (int round = 0; !strcmp(argv[1], patterns[i].name) && round < ROUNDS; round++) {
			relax();
			refine_mesh();
			patterns[i].exchange();
		}
	}
	MPI_Finalize();
	return 0;
}
