/*
 * spinners flag|walk|openmp: the main thread spins for a flag, or follows links in a loop that
 * looks much the same, or waits for a straggler at the end of a parallel region.
 */
#include "../causes/cause.h"

static volatile bool ready;

__attribute__((noinline)) static void prepare(void)
{
	compute_us(3000);
}

static void *preparer(void *unused)
{
	for (int i = 0; i < 100; i++)
		prepare();
	ready = true;
	return unused;
}

__attribute__((noinline)) static void await_ready(void)
{
	while (!ready) {
	}
}

struct link {
	const struct link *volatile next;
};

__attribute__((noinline)) static void walk(const struct link *link)
{
	while (link)
		link = link->next;
}

int main(int argc, char **argv)
{
	static struct link chain[100000];
	check(argc == 2);
	if (!strcmp(argv[1], "flag")) {
		spawn(preparer, NULL);
		await_ready();
	} else if (!strcmp(argv[1], "walk")) {
		for (size_t i = 1; i < sizeof(chain) / sizeof(*chain); i++)
			chain[i - 1].next = &chain[i];
		for (int i = 0; i < 2000; i++)
			walk(chain);
	} else {
		for (int i = 0; i < 100; i++) {
#pragma omp parallel for schedule(static) num_threads(2)
			for (int part = 0; part < 2; part++) {
				if (part)
					prepare();
				compute_us(100);
			}
		}
	}
}
