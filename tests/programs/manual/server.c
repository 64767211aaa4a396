/*
 * The manual's ./server, with the functions, spans and events that its pages name. It serves a few
 * requests and exits. SERVER=lasting keeps it going, and SERVER=stalling makes one request slow.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/emit.h>

enum {
	REQUESTS = 20,
	LIFETIME_SECONDS = 300, /* it must not outlive a test run that was interrupted */
};

WEFT_EVENT(shop, order, (u64, id), (str, customer));

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

const char *lookup(const char *path);
void parse_request(const char *path);

static bool is(const char *mode)
{
	const char *wanted = getenv("SERVER");
	return wanted && strcmp(wanted, mode) == 0;
}

__attribute__((noinline)) const char *lookup(const char *path)
{
	pthread_mutex_lock(&table_lock);
	usleep(1000);
	pthread_mutex_unlock(&table_lock);
	return strrchr(path, '.');
}

__attribute__((noinline)) void parse_request(const char *path)
{
	if (!lookup(path))
		abort();
}

static void *serve(void *path)
{
	for (uint64_t id = 0; id < REQUESTS || is("lasting"); id++) {
		WEFT_SPAN("request");
		WEFT_EMIT(shop, order, id, "north");
		parse_request(path);
		usleep(id == 1 && is("stalling") ? 300000 : 1000);
	}
	return NULL;
}

int main(void)
{
	alarm(LIFETIME_SECONDS);
	pthread_t other;
	if (pthread_create(&other, NULL, serve, "/about.html"))
		return 1;
	serve("/index.html");
	return pthread_join(other, NULL);
}
