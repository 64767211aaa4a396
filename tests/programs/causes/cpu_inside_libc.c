/*
 * A list is consumed from the front by moving all the rest. The time is in libc's memmove, and the
 * function to look at is its caller.
 *
 * Cause: cpu in pop_front
 */
#include "cause.h"

enum {
	JOBS = 60000
};

static long jobs[JOBS];
static size_t first, count;

static long pop_front(void)
{
	long job = jobs[first];
	count--;
	if (FIXED)
		first++;
	else
		memmove(jobs, jobs + 1, count * sizeof(*jobs));
	return job;
}

static void run_job(long job)
{
	compute_us(job % 2);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	for (count = 0; count < JOBS; count++)
		jobs[count] = count;
	while (count)
		run_job(pop_front());
	stop_decoys();
}
