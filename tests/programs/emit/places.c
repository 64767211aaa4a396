/* Emits from the awkward place that its first argument names, and prints what it did. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shared.h"

WEFT_EVENT(place, big, (str, first), (str, small), (seq(u32), numbers), (i32, last));

static char **arguments;
static volatile sig_atomic_t handled;

__attribute__((constructor(101))) static void before_main(void)
{
	WEFT_EMIT(place, step, "constructor", 0);
}

__attribute__((destructor)) static void after_main(void)
{
	WEFT_EMIT(place, step, "destructor", 0);
}

static void on_alarm(int number)
{
	(void)number;
	WEFT_EMIT(place, step, "handler", handled);
	handled++;
}

static void in_handlers(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
	uint64_t count = 0;
	for (; count < 50000 || handled < 20; count++)
		WEFT_EMIT(place, tick, count, ~count);
	signal(SIGALRM, SIG_IGN);
	printf("%d %lu\n", handled, count);
}

static void after_fork(void)
{
	pid_t child = fork();
	WEFT_EMIT(place, step, child ? "parent" : "child", getpid());
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

typedef void plugin_function(uint64_t number);

static void in_plugin(void)
{
	for (int round = 0; round < 2; round++) {
		void *plugin = dlopen(arguments[0], RTLD_NOW);
		((plugin_function *)dlsym(plugin, "plugin_call"))(round);
		dlclose(plugin);
	}
}

static void too_big(void)
{
	static char text[20001];
	static uint32_t numbers[100000];
	for (size_t i = 0; i < sizeof(text) - 1; i += 2)
		memcpy(text + i, (char[]){ '\xc3', '\xa9' }, 2);
	for (uint32_t i = 0; i < 100000; i++)
		numbers[i] = i;
	const size_t exactly_fitting = WEFT_EVENT_SIZE - 3 * 2 - 2 - 4;
	WEFT_EMIT(place, big, text + sizeof(text) - 1 - exactly_fitting, "ok", numbers, 0, 1);
	WEFT_EMIT(place, big, text, "ok", numbers, 100000, 2);
	WEFT_SPAN(text);
}

static void *emit_many(void *count)
{
	for (uint64_t i = 0; i < *(uint64_t *)count; i++)
		WEFT_EMIT(place, tick, i, ~i);
	return NULL;
}

static void from_threads(void)
{
	uint64_t count = strtoull(arguments[0], NULL, 10);
	pthread_t thread;
	pthread_create(&thread, NULL, emit_many, &count);
	emit_many(&count);
	pthread_join(thread, NULL);
}

static void until_muted(void)
{
	WEFT_SPAN("waiting");
	for (int tries = 0; tries < 10000 && WEFT_ENABLED(place, tick); tries++) {
		WEFT_EMIT(place, tick, 0, 0);
		usleep(1000);
	}
	printf("%d %d\n", WEFT_ENABLED(place, tick), WEFT_ENABLED(place, step));
}

/* Between the two calls of getppid(), nothing should call the kernel. */
static void unrecorded(void)
{
	int evaluated = 0;
	getppid();
	WEFT_EMIT(place, tick, evaluated++, 0);
	WEFT_COUNTER("count", evaluated++);
	WEFT_SPAN_CPU(evaluated++ ? "a" : "b");
	weft_phase("called directly");
	getppid();
	printf("%d\n", evaluated);
}

/* For each line of input, emits that many events and answers whether they are still wanted. */
static void on_request(void)
{
	plugin_function *call = dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_call");
	/* The same notes, in a copy that is only data. */
	int fd = open(arguments[0], O_RDONLY);
	size_t size = lseek(fd, 0, SEEK_END);
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	void *original = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	char line[32];
	for (uint64_t number = 0; fgets(line, sizeof(line), stdin); number++) {
		WEFT_SPAN("request");
		call(number);
		emit_many(&(uint64_t){ strtoull(line, NULL, 10) });
		printf("%lu %d\n", number, WEFT_ENABLED(place, tick));
		fflush(stdout);
	}
	if (memcmp(copy, original, size) != 0)
		abort();
}

static const struct {
	const char *name;
	void (*run)(void);
} places[] = {
	{ "handlers", in_handlers },  { "fork", after_fork },	   { "plugin", in_plugin },
	{ "big", too_big },	      { "threads", from_threads }, { "muted", until_muted },
	{ "unrecorded", unrecorded }, { "requests", on_request },
};

int main(int argc, char **argv)
{
	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(places) / sizeof(*places); i++)
		if (strcmp(argv[1], places[i].name) == 0)
			places[i].run();
	return 0;
}
