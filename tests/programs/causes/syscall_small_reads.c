/*
 * A parser reads its input from the kernel one byte at a time.
 *
 * Cause: syscall in next_byte
 * Resource: records.csv
 */
#include "cause.h"

enum {
	INPUT_BYTES = 300000,
	LINE_BYTES = 100
};

static char next_byte(int input)
{
	static char buffer[FIXED ? 65536 : 1];
	static ssize_t used, filled;
	if (used == filled) {
		filled = read(input, buffer, sizeof(buffer));
		check(filled > 0);
		used = 0;
	}
	return buffer[used++];
}

static void parse_record(int input)
{
	for (int i = 0; i < LINE_BYTES; i++)
		check(next_byte(input) == 0);
	compute_us(8);
}

int main(void)
{
	int input = scratch_file("records.csv", 0);
	check(ftruncate(input, INPUT_BYTES) == 0);
	start_decoys(IDLE_POOL | TICKER);
	for (int i = 0; i < INPUT_BYTES / LINE_BYTES; i++)
		parse_record(input);
	stop_decoys();
}
