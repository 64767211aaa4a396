/* A rank sends to itself, so that no waiting hides the cost. Prints the nanoseconds a message. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	int out = 0, in;
	MPI_Init(&argc, &argv);
	long messages = strtol(argv[1], NULL, 10);
	double start = MPI_Wtime();
	for (long i = 0; i < messages; i++)
		MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
			     MPI_STATUS_IGNORE);
	printf("%f\n", (MPI_Wtime() - start) * 1e9 / messages);
	MPI_Finalize();
	return 0;
}
