/*
 * An import commits every row by itself, where one commit at the end would do.
 *
 * Cause: io in commit_row
 * Resource: journal
 */
#include "cause.h"

static void commit_row(int journal)
{
	static const char row[256] = "row";
	check(write(journal, row, sizeof(row)) == sizeof(row));
	if (!FIXED)
		check(fsync(journal) == 0);
}

static void convert_row(void)
{
	compute_us(30);
	count_metrics(20);
}

int main(void)
{
	int journal = scratch_file("journal", 0);
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < 1500; i++) {
		convert_row();
		commit_row(journal);
	}
	check(fsync(journal) == 0);
	stop_decoys();
}
