/*
 * A report goes through a stdio stream that somebody made unbuffered.
 *
 * Cause: syscall in print_cell
 * Resource: report.txt
 */
#include "cause.h"

static void print_cell(FILE *report)
{
	check(fputs("12.50\t", report) >= 0);
}

static void total_row(void)
{
	compute_us(3);
	count_metrics(5);
}

int main(void)
{
	FILE *report = fdopen(scratch_file("report.txt", 0), "w");
	check(report);
	if (!FIXED)
		check(setvbuf(report, NULL, _IONBF, 0) == 0);
	start_decoys(IDLE_POOL | TICKER);
	for (int row = 0; row < 10000; row++) {
		total_row();
		for (int column = 0; column < 20; column++)
			print_cell(report);
	}
	check(fclose(report) == 0);
	stop_decoys();
}
