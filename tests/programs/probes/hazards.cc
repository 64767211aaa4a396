// Everything that hooks on a function's entry and exit are known to break. What it prints must not
// change when all of it is probed.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "probed.h"

namespace shop
{
struct Guard {
	int *count;
	~Guard()
	{
		++*count;
	}
};

PROBED int thrower(int depth, int *destroyed)
{
	Guard guard{ destroyed };
	if (depth == 0)
		throw std::runtime_error("out of stock");
	return thrower(depth - 1, destroyed) + 1;
}

template <typename T> PROBED T twice(T value)
{
	return value + value;
}
} // namespace shop

// The exception passes through the return address of a tail call.
PROBED static void throw_from_library(std::string *text)
{
	text->reserve(text->max_size() + 1);
}

PROBED static void exceptions()
{
	int destroyed = 0;
	std::map<std::string, int> caught;
	for (int i = 0; i < 20; i++) {
		try {
			std::string text;
			if (i % 2)
				throw_from_library(&text);
			shop::thrower(i, &destroyed);
		} catch (const std::exception &error) {
			caught[error.what()]++;
		}
	}
	for (const auto &[what, count] : caught)
		printf("caught %s %d\n", what.c_str(), count);
	printf("destroyed %d, %d, %g\n", destroyed, shop::twice(2), shop::twice(0.75));
}

static jmp_buf landing;

PROBED static int dive(int depth)
{
	if (depth == 0)
		longjmp(landing, 7);
	if (depth < 0)
		return 0;
	int below = dive(depth - 1);
	KEEP(below);
	return below + 1;
}

PROBED static void long_jumps()
{
	for (volatile int i = 0; i < 3; i++) {
		if (setjmp(landing))
			printf("landed %d\n", i);
		else
			dive(5);
	}
}

PROBED static void wait_forever()
{
	pause();
}

PROBED static void *cancelled(void *destroyed)
{
	[[maybe_unused]] shop::Guard guard{ static_cast<int *>(destroyed) };
	for (;;)
		wait_forever();
}

PROBED static void cancellation()
{
	int destroyed = 0;
	pthread_t thread;
	pthread_create(&thread, nullptr, cancelled, &destroyed);
	usleep(2000);
	pthread_cancel(thread);
	pthread_join(thread, nullptr);
	printf("cancelled %d\n", destroyed);
}

static ucontext_t scheduler, coroutines[2];

PROBED static void yield(int self)
{
	swapcontext(&coroutines[self], &scheduler);
}

PROBED static void coroutine(int self)
{
	for (int step = 0; step < 3; step++) {
		printf("coroutine %d step %d\n", self, step);
		yield(self);
	}
}

PROBED static int resume(int which)
{
	return swapcontext(&scheduler, &coroutines[which]) + which;
}

PROBED static void contexts()
{
	static char low_stack[1 << 16];
	char high_stack[1 << 16];
	for (volatile int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = { i ? high_stack : low_stack, 0, sizeof(low_stack) };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], reinterpret_cast<void (*)()>(coroutine), 1, i);
	}
	for (int turn = 0; turn < 8; turn++)
		resume(turn % 2);
}

// So many frames would overflow the stack, were these calls to take any.
#ifdef __OPTIMIZE__
#define CHAIN_LENGTH 600001
#else
#define CHAIN_LENGTH 601
#endif

PROBED static bool is_odd(long n);

PROBED static bool is_even(long n)
{
	return n == 0 ? true : is_odd(n - 1);
}

PROBED static bool is_odd(long n)
{
	return n == 0 ? false : is_even(n - 1);
}

static long offset_of(void *address)
{
	Dl_info module;
	return dladdr(address, &module)
		       ? static_cast<char *>(address) - static_cast<char *>(module.dli_fbase)
		       : -1;
}

PROBED static void *who_called()
{
	return __builtin_return_address(0);
}

PROBED static void *ask_by_tail_call()
{
	return who_called();
}

PROBED static void *look_up_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

PROBED static void return_addresses()
{
	void *frames[16];
	int depth = backtrace(frames, 16);
	for (int i = 0; i < depth; i++)
		printf("frame %lx\n", offset_of(frames[i]));
	printf("called from %lx %lx\n", offset_of(who_called()), offset_of(ask_by_tail_call()));
	printf("next %d\n", look_up_next("getpid") == reinterpret_cast<void *>(getpid));
}

PROBED static int child_status(int seed)
{
	return seed + 2;
}

PROBED static void vforks()
{
	int status;
	// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	if (vfork() == 0)
		_exit(child_status(3));
	// NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork)
	wait(&status);
	printf("child %d\n", WEXITSTATUS(status));
}

PROBED static int choose(int key, int value)
{
	switch (key) {
	case 0:
		value += 3;
		[[fallthrough]];
	case 1:
		return value;
	case 2:
		return value * 7;
	case 3:
		return child_status(value);
	case 4:
		return value / 3;
	case 5:
		return -value;
	default:
		return 0;
	}
}

PROBED static int interpret(const char *code)
{
	static void *const labels[] = { &&stop, &&add, &&twice };
	int value = 1;
	goto *labels[static_cast<unsigned char>(*code++)];
add:
	value++;
	goto *labels[static_cast<unsigned char>(*code++)];
twice:
	value *= 2;
	goto *labels[static_cast<unsigned char>(*code++)];
stop:
	return value;
}

static volatile sig_atomic_t ticks;

PROBED static void on_tick(int)
{
	ticks = child_status(ticks) - 1;
}

PROBED static void signals()
{
	signal(SIGALRM, on_tick);
	itimerval often = { { 0, 200 }, { 0, 200 } }, never = {};
	setitimer(ITIMER_REAL, &often, nullptr);
	bool right = true;
	for (int i = 0; ticks < 50; i++)
		right &= child_status(i) == i + 2;
	setitimer(ITIMER_REAL, &never, nullptr);
	printf("signals %d\n", right);
}

int main()
{
	exceptions();
	long_jumps();
	cancellation();
	contexts();
	printf("even %d\n", is_even(CHAIN_LENGTH));
	return_addresses();
	vforks();
	for (int key = 0; key < 7; key++)
		printf("choice %d\n", choose(key, 9));
	printf("interpreted %d\n", interpret("\1\2\2\1"));
	signals();
}
