/*
 * Workers render thumbnails into a shared table, and keep the table locked while they render.
 *
 * Cause: lock in add_thumbnail
 * Resource: table_lock
 */
#include "cause.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static int thumbnails;

static void add_thumbnail(void)
{
	if (FIXED)
		compute_us(900);
	lock_mutex(&table_lock);
	if (!FIXED)
		compute_us(900);
	thumbnails++;
	unlock_mutex(&table_lock);
}

static void read_header(void)
{
	compute_us(60);
	count_metrics(50);
}

static void *worker(void *unused)
{
	for (int i = 0; i < 100; i++) {
		read_header();
		add_thumbnail();
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	run_threads(4, worker);
	stop_decoys();
	return thumbnails != 400;
}
