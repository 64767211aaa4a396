/*
 * Writes the traces of a made-up job, a host for each rank, or spoils the clock of a real one.
 *
 *   generate_job PATTERN FOLDER RANKS ROUNDS OFFSET DRIFT WOBBLE
 *   generate_job skew FILE NANOSECONDS
 *
 * The middle rank is slow in refine_mesh(). Each clock but the first is off by up to OFFSET ns,
 * gains or loses up to DRIFT ppm, and swings by WOBBLE ns; a line for each gives the first two. All
 * ranks mark a phase at two instants, which alignment should bring together again.
 */
#include <err.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/must.h"
#include "base/units.h"
#include "trace/format.h"
#include "trace/writer.h"

#define WALL 1700000000000000000
#define WORK MILLISECOND
#define EXTRA_WORK (3 * MILLISECOND)
#define LATENCY (20 * MICROSECOND)
#define WOBBLE_PERIOD (300.0 * MILLISECOND)

enum pattern {
	HALO,	   /* to both neighbours */
	SHIFT,	   /* to the next, round a ring */
	CHAIN,	   /* the same, but not from the last to the first */
	ALLREDUCE, /* nothing else */
	SILENT,
};

static enum pattern pattern;
static int ranks, rounds;
static double most_offset, most_drift, wobble;
/* True times, by round and rank: when it entered MPI, and when it left. */
static uint64_t *entries, *exits;
static uint64_t chimes[2];

static double fraction(uint64_t a, uint64_t b)
{
	return (XXH3_64bits((uint64_t[]){ a, b }, 2 * sizeof(a)) >> 11) / 0x1p53;
}

/* The rank that this one gets from on a side, or gives to; else -1. */
static int neighbour(int rank, int side, bool giving)
{
	int step = side == giving ? ranks - 1 : 1, peer = (rank + step) % ranks;
	bool wraps = giving ? peer < rank : peer > rank;
	if (pattern > CHAIN || (side && pattern != HALO) || (pattern == CHAIN && wraps))
		return -1;
	return peer;
}

static void simulate_round(int round)
{
	uint64_t *entered = &entries[(size_t)round * ranks], *left = &exits[(size_t)round * ranks];
	uint64_t last = 0;
	for (int rank = 0; rank < ranks; rank++) {
		bool slow = rank == ranks / 2 && round % 8;
		entered[rank] = (round ? left[rank - ranks] : MILLISECOND) + WORK +
				slow * EXTRA_WORK + 10 * MICROSECOND * fraction(round, rank);
		last = MAX(last, entered[rank]);
	}
	for (int rank = 0; rank < ranks; rank++) {
		uint64_t latency = LATENCY * (1 + fraction(~round, rank));
		left[rank] = pattern == ALLREDUCE ? last + latency : entered[rank] + MICROSECOND;
		for (int side = 0; side < 2; side++) {
			int peer = neighbour(rank, side, false);
			left[rank] = MAX(left[rank], peer < 0 ? 0 : entered[peer] + latency);
		}
	}
}

struct rank {
	struct writer *writer;
	int number;
	double drift;
	uint32_t thread;
	size_t chimed;
};

static uint64_t local_time(const struct rank *rank, uint64_t time)
{
	return time * (1 + rank->drift) +
	       wobble * (1 + sin(2 * M_PI * (time / WOBBLE_PERIOD + fraction(rank->number, 0))));
}

static void put(struct rank *rank, uint64_t time, uint32_t type, uint32_t stack, const void *cells)
{
	struct event_head head = { 0, EV_phase_mark, rank->thread, NO_CPU };
	while (rank->chimed < COUNT_OF(chimes) && chimes[rank->chimed] <= time) {
		head.time = local_time(rank, chimes[rank->chimed]);
		writer_append(
			rank->writer, &head,
			&(struct ev_phase_mark){ STRING_CELL(rank->chimed ? "late" : "early") });
		rank->chimed++;
	}
	head = (struct event_head){ local_time(rank, time), type, rank->thread, NO_CPU, stack };
	writer_append(rank->writer, &head, cells);
}

#define PUT(time, stack, event, ...) \
	put(rank, time, EV_##event, stack, &(struct ev_##event){ __VA_ARGS__ })

static uint32_t stack_in(struct writer *writer, const char *function, uint64_t address)
{
	const char *names[] = { function, "main" };
	uint32_t locations[2];
	for (size_t i = 0; i < 2; i++) {
		locations[i] =
			writer_define_location(writer, "/bin/solver", i ? 1 : address, false);
		struct weft_frame frame = { .function = names[i], .file = "", .named = true };
		writer_name_location(writer, locations[i], &frame, 1);
	}
	return writer_define_stack(writer, locations, 2, false);
}

static void write_exchange(struct rank *rank, int round, uint32_t stack)
{
	uint64_t entered = entries[(size_t)round * ranks + rank->number];
	uint64_t left = exits[(size_t)round * ranks + rank->number];
	const char *function = pattern == ALLREDUCE ? "MPI_Allreduce" : "MPI_Waitall";
	for (int side = 0, peer; side < 2; side++) {
		if ((peer = neighbour(rank->number, side, true)) >= 0)
			PUT(entered, stack, mpi_send, peer, side, 0, round, 512);
	}
	PUT(entered, stack, mpi_enter, STRING_CELL(function), -1);
	if (pattern == ALLREDUCE) {
		PUT(entered, stack, mpi_arrive, STRING_CELL(function), 0, round, ranks, -1, 8);
		PUT(left, 0, mpi_depart, 0, round);
	}
	for (int side = 0, peer; side < 2; side++) {
		if ((peer = neighbour(rank->number, side, false)) >= 0)
			PUT(left, 0, mpi_receive, peer, side, 0, round, 512, left - entered);
		if ((peer = neighbour(rank->number, side, true)) >= 0)
			PUT(left, 0, mpi_sent, peer, side, 0, round);
	}
	PUT(left, stack, mpi_exit, STRING_CELL(function), 0);
}

static uint64_t write_events(struct rank *rank)
{
	uint32_t relax = stack_in(rank->writer, "relax", 2);
	uint32_t refine = stack_in(rank->writer, "refine_mesh", 3);
	uint32_t exchange = stack_in(rank->writer, "exchange", 4);
	uint64_t time = MILLISECOND;
	PUT(time, 0, task_name, STRING_CELL("solver"));
	PUT(time, 0, mpi_init, rank->number, ranks);
	for (int round = 0; round < rounds; round++) {
		size_t at = (size_t)round * ranks + rank->number;
		for (uint64_t done = WORK / 2; time + done < entries[at]; done += WORK)
			PUT(time + done, done < WORK ? relax : refine, cpu_sample, .period = WORK);
		write_exchange(rank, round, exchange);
		time = exits[at];
	}
	PUT(time + 1, 0, task_exit, 0);
	PUT(time + 1, 0, weft_end, END_EXIT);
	return local_time(rank, time + 1);
}

static void check(struct weft_error *error)
{
	if (error)
		errx(1, "%s", error->message);
}

static void label(struct writer *writer, const char *key, const char *prefix, int number)
{
	SCOPED(string) *value = must_format("%s%d", prefix, number);
	writer_property(writer, key, value);
}

static void write_rank(const char *folder, int number)
{
	int64_t offset = number ? most_offset * (2 * fraction(number, 1) - 1) : 0;
	double ppm = number ? most_drift * (2 * fraction(number, 2) - 1) : 0;
	printf("%lld %f\n", (long long)offset, ppm);

	SCOPED(string) *path = must_format("%s/rank-%d.weft", folder, number);
	SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0)
		err(1, "%s", path);
	struct rank rank = { .number = number, .drift = ppm / 1e6 };
	check(writer_open(&(struct writer_options){ .fd = fd, .path = path, .wall = WALL + offset },
			  &rank.writer));
	label(rank.writer, "host", "node", number);
	label(rank.writer, "rank", "", number);
	label(rank.writer, "ranks", "", ranks);
	label(rank.writer, "pid", "", 100);
	label(rank.writer, "cpus", "", 1);
	rank.thread = writer_define_thread(rank.writer, 100, 100, 0);
	check(writer_finish(rank.writer, write_events(&rank)));
}

static void skew(const char *path, int64_t nanoseconds)
{
	struct file_header header;
	SCOPED_FD fd = open(path, O_RDWR);
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		err(1, "%s", path);
	header.wall += nanoseconds;
	header.checksum = file_header_checksum(&header);
	if (pwrite(fd, &header, sizeof(header), 0) != sizeof(header))
		err(1, "%s", path);
}

int main(int argc, char **argv)
{
	static const char *const patterns[] = { "halo", "shift", "chain", "allreduce", "silent" };
	if (argc == 4 && strcmp(argv[1], "skew") == 0) {
		skew(argv[2], strtoll(argv[3], NULL, 10));
		return 0;
	}
	while (argc == 8 && pattern <= SILENT && strcmp(argv[1], patterns[pattern]) != 0)
		pattern++;
	if (argc != 8 || pattern > SILENT)
		errx(2, "see the top of " __FILE__);
	ranks = strtol(argv[3], NULL, 10);
	rounds = strtol(argv[4], NULL, 10);
	most_offset = strtod(argv[5], NULL);
	most_drift = strtod(argv[6], NULL);
	wobble = strtod(argv[7], NULL);

	entries = must_new(uint64_t, (size_t)rounds * ranks);
	exits = must_new(uint64_t, (size_t)rounds * ranks);
	for (int round = 0; round < rounds; round++)
		simulate_round(round);
	chimes[0] = (uint64_t)rounds * WORK / 10;
	chimes[1] = (uint64_t)rounds * WORK * 9 / 10;
	for (int rank = 0; rank < ranks; rank++)
		write_rank(argv[2], rank);
	return 0;
}
