/* Emits one event of every kind of field, and one of every built-in event. Also valid C++. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <weft/emit.h>

enum state {
	IDLE,
	BUSY = -7,
	DONE = 1 << 20
};
#define PAIR 2

WEFT_EVENT(kinds, integers, (u8, a), (i16, b), (u32, c), (i64, d), (i8, e), (u16, f), (i32, g),
	   (u64, h));
WEFT_EVENT(kinds, wide, (u64, a), (u64, b), (u64, c), (u64, d), (i8, e));
WEFT_EVENT(kinds, others, (f32, half), (f64, pi), (bool, yes), (x16, mask), (ptr, address));
WEFT_EVENT(kinds, labels, (enum(IDLE, BUSY, DONE), state), (enum(EAGAIN, ENOENT), errno));
WEFT_EVENT(kinds, lists, (str, text, "some \"text\""), (str, none), (bytes, raw),
	   (array(i16, PAIR + 1), three), (seq(f64), reals), (u8, last));
WEFT_EVENT(kinds, shown,
	   (doc, "Has a "
		 "format"),
	   (i32, count), (format, "%s%n {count} of them"));
WEFT_EVENT(linux, empty);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *finish(void *span)
{
	WEFT_FLOW_END("reply", 42);
	WEFT_SPAN_END(*(uint64_t *)span);
	return NULL;
}

static void emit_builtins(void)
{
	WEFT_PHASE("start-up");
	WEFT_NAME(&lock, "the lock");
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	WEFT_SPAN("outer");
	{
		WEFT_SPAN_CPU("inner");
		WEFT_TAG("user", "ada");
		WEFT_COUNTER("depth", 2.5);
		struct timespec used;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
		long until = used.tv_sec * 1000000000 + used.tv_nsec + 5000000;
		while (used.tv_sec * 1000000000 + used.tv_nsec < until)
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
		struct timespec pause = { 0, 50000000 };
		nanosleep(&pause, NULL);
	}
	uint64_t span = WEFT_SPAN_BEGIN("request");
	WEFT_FLOW_BEGIN("accept", 42);
	WEFT_FLOW_STEP("queue", 42);
	pthread_t thread;
	pthread_create(&thread, NULL, finish, &span);
	pthread_join(thread, NULL);
}

int main(void)
{
	const int16_t three[] = { -1, 0, 1 };
	const double reals[] = { 0.25, -8 };
	errno = EDOM;
	WEFT_EMIT(kinds, integers, UINT8_MAX, INT16_MIN, UINT32_MAX, INT64_MIN, -1, UINT16_MAX,
		  INT32_MIN, UINT64_MAX);
	WEFT_EMIT(kinds, wide, 1, 2, 3, 4, -5);
	WEFT_EMIT(kinds, others, 0.5F, 3.25, true, 0xbeef, (void *)0x1000);
	WEFT_EMIT(kinds, labels, BUSY, ENOENT);
	WEFT_EMIT(kinds, lists, "caf\xc3\xa9", NULL, "\x00\xff", 2, three, reals, 2, 9);
	WEFT_EMIT_DEBUG(kinds, shown, 3);
	WEFT_EMIT(linux, empty);
	if (errno != EDOM)
		return 1;
	emit_builtins();
	return 0;
}
