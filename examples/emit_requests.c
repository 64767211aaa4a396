/*
 * A small server that says what it does, so that weft can tell why one request was slow.
 *
 *	cc emit_requests.c $(pkg-config --cflags --libs weft) -pthread -o emit_requests
 *	weft why -- ./emit_requests
 *	weft dump --event 'shop.*'
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <weft/emit.h>

enum {
	WORKERS = 2,
	ORDERS = 100,
	ORDERS_PER_RESTOCK = 40,
};

enum payment {
	CARD,
	CASH
};

WEFT_EVENT(shop, order, (u64, id), (i32, items), (enum(CARD, CASH), payment), (str, customer),
	   (format, "order {id}: {items} items for {customer}, by {payment}"));

static pthread_mutex_t stock_lock = PTHREAD_MUTEX_INITIALIZER;
static int stock;
static _Atomic uint64_t next_order;

static void restock(void)
{
	WEFT_SPAN("restock");
	usleep(30000);
	stock += ORDERS_PER_RESTOCK;
}

static void serve(uint64_t id, const char *customer)
{
	WEFT_SPAN("serve");
	WEFT_TAG("customer", customer);
	WEFT_EMIT(shop, order, id, 1, id % 3 ? CARD : CASH, customer);

	pthread_mutex_lock(&stock_lock);
	if (!stock)
		restock();
	stock--;
	WEFT_COUNTER("stock", stock);
	pthread_mutex_unlock(&stock_lock);
	usleep(500);
}

static void *work(void *unused)
{
	for (uint64_t id; (id = next_order++) < ORDERS;)
		serve(id, id % 2 ? "north" : "south");
	return unused;
}

int main(void)
{
	WEFT_NAME(&stock_lock, "the stock");
	WEFT_PHASE("serving");
	pthread_t workers[WORKERS];
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, work, NULL);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("served %d orders\n", ORDERS);
	return 0;
}
