/*
 * A consumer waits for an item while it holds an outer lock, which the producer needs.
 *
 * Cause: deadlock in take_order
 * Record: --duration 0.6s
 */
#include "cause.h"

static pthread_mutex_t shop_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t tray_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t tray_filled = PTHREAD_COND_INITIALIZER;
static int orders;

static void place_order(void)
{
	lock_mutex(&shop_lock);
	lock_mutex(&tray_lock);
	orders++;
	pthread_cond_signal(&tray_filled);
	unlock_mutex(&tray_lock);
	unlock_mutex(&shop_lock);
}

static void take_order(void)
{
	lock_mutex(&shop_lock);
	lock_mutex(&tray_lock);
	while (!orders)
		pthread_cond_wait(&tray_filled, &tray_lock);
	orders--;
	unlock_mutex(&tray_lock);
	unlock_mutex(&shop_lock);
}

static void *customer(void *unused)
{
	while (!decoys_stopping()) {
		place_order();
		sleep_us(50000);
	}
	return unused;
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	spawn(customer, NULL);
	sleep_us(20000);
	for (;;)
		take_order();
}
