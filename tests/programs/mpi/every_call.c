/*
 * Passes a number round a ring in each way that MPI has, on a communicator whose ranks are the
 * world's in reverse. Prints each message as "sender receiver tag bytes", in the world's ranks.
 */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): some requests are freed, or never made. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

enum {
	MANY = 40
};

static MPI_Comm ring;
static int rank, ranks, next, previous, tag;
static int out[MANY], in[MANY];

static void begin(int count)
{
	out[0] = 1000 * ++tag + rank;
	printf("%d %d %d %zu\n", ranks - 1 - rank, ranks - 1 - next, tag, count * sizeof(int));
}

static void check(void)
{
	assert(in[0] == 1000 * tag + previous);
}

static void blocking(void)
{
	MPI_Request request;
	MPI_Status status;
	MPI_Message message;
	begin(1);
	MPI_Sendrecv(out, 1, MPI_INT, next, tag, in, MANY, MPI_INT, previous, tag, ring, &status);
	assert(status.MPI_SOURCE == previous && status.MPI_TAG == tag);
	check();

	begin(2);
	MPI_Issend(out, 2, MPI_INT, next, tag, ring, &request);
	MPI_Probe(MPI_ANY_SOURCE, tag, ring, &status);
	MPI_Recv(in, MANY, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	check();

	begin(3);
	MPI_Isend(out, 3, MPI_INT, next, tag, ring, &request);
	MPI_Request_free(&request);
	MPI_Mprobe(previous, tag, ring, &message, MPI_STATUS_IGNORE);
	MPI_Mrecv(in, MANY, MPI_INT, &message, MPI_STATUS_IGNORE);
	check();
	MPI_Barrier(ring);
}

static void persistent(void)
{
	MPI_Request requests[2];
	MPI_Recv_init(in, 4, MPI_INT, previous, tag + 1, ring, &requests[0]);
	MPI_Send_init(out, 4, MPI_INT, next, tag + 1, ring, &requests[1]);
	for (int round = 0; round < 3; round++) {
		tag -= round > 0;
		begin(4);
		MPI_Startall(2, requests);
		for (int done = 0; !done;)
			MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
		check();
	}
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
}

static void many(void)
{
	MPI_Request requests[MANY];
	int indexes[MANY], index, count;
	for (int i = 0; i < MANY; i++)
		MPI_Irecv(&in[i], 1, MPI_INT, previous, tag + 1 + i, ring, &requests[i]);
	for (int i = 0; i < MANY; i++) {
		begin(1);
		MPI_Send(out, 1, MPI_INT, next, tag, ring);
	}
	MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
	for (int left = MANY - 1; left; left -= count)
		MPI_Waitsome(MANY, requests, &count, indexes, MPI_STATUSES_IGNORE);
	assert(in[MANY - 1] == 1000 * tag + previous);
}

/* None of these is a message. */
static void nothing(void)
{
	MPI_Request request;
	MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, ring);
	MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, ring, MPI_STATUS_IGNORE);
	MPI_Irecv(in, 1, MPI_INT, previous, 9999, ring, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
	assert(MPI_Send(out, 1, MPI_INT, ranks, 0, ring) != MPI_SUCCESS);
	assert(MPI_Isend(out, 1, MPI_DATATYPE_NULL, next, 0, ring, &request) != MPI_SUCCESS);
}

int main(int argc, char **argv)
{
	MPI_Request request;
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &ring);
	MPI_Comm_rank(ring, &rank);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	blocking();
	persistent();
	many();
	nothing();
	MPI_Bcast(out, 5, MPI_INT, 0, ring);
	MPI_Iallreduce(&rank, in, 1, MPI_INT, MPI_SUM, ring, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	assert(in[0] == ranks * (ranks - 1) / 2);
	MPI_Finalize();
	return 0;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
