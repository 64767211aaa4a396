/*
 * The parent spends its life reading a pipe. The child that fills it is the slow one; the
 * compiler may inline its work.
 *
 * Cause: cpu in render_page or print_pages
 */
#include "cause.h"

static void render_page(char *page, size_t size)
{
	compute_us(FIXED ? 100 : 3800);
	memset(page, 'x', size);
}

static void print_pages(int spool)
{
	char page[1024];
	for (int i = 0; i < 100; i++) {
		render_page(page, sizeof(page));
		check(write(spool, page, sizeof(page)) == sizeof(page));
	}
}

static void collect_pages(int spool)
{
	char page[1024];
	while (read(spool, page, sizeof(page)) > 0)
		compute_us(600);
}

int main(void)
{
	int spool[2];
	check(pipe(spool) == 0);
	if (fork() == 0) {
		print_pages(spool[1]);
		return 0;
	}
	close(spool[1]);
	start_decoys(IDLE_POOL | TICKER);
	collect_pages(spool[0]);
	check(wait(NULL) > 0);
	stop_decoys();
}
