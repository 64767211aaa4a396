/*
 * Copies the calling thread's stack for the recorder to unwind.
 *
 * The copy must not run off the end of the stack, and the thread may be on a coroutine's or a
 * signal stack of unknown extent. So the kernel is asked whether each page can be read: once for
 * the thread's own stack, and each time for any other.
 */
#include "guest/internal.h"

#include <errno.h>
#include <pthread.h>

enum {
	SMALLEST_PAGE = 4096,
	/* Further below the top than this, an address is not taken for the thread's own stack. */
	DEEPEST_STACK = 8 << 20,
};

/* The part of the thread's own stack that is known to be readable. */
static THREAD_LOCAL struct {
	uintptr_t low;
	uintptr_t high;
	bool whole; /* the page below cannot be read */
} known;

static bool readable(uintptr_t page)
{
	/* The kernel fetches the signal set before it finds the request senseless. */
	return SYSCALL(rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

static uintptr_t page_of(uintptr_t address)
{
	return address & -(uintptr_t)SMALLEST_PAGE;
}

static bool near_below(uintptr_t address, uintptr_t top)
{
	return top - address <= DEEPEST_STACK;
}

/* glibc puts a thread's descriptor just above its stack, except for the program's first thread. */
static uintptr_t top_of_own_stack(void)
{
	uintptr_t self = pthread_self();
	return self == guest_first_thread ? (uintptr_t)__libc_stack_end : self;
}

bool guest_on_own_stack(uintptr_t address)
{
	if (!known.high) {
		uintptr_t top = top_of_own_stack();
		known.low = page_of(top);
		atomic_signal_fence(memory_order_seq_cst);
		known.high = top;
	}
	while (address < known.low && !known.whole && near_below(address, known.high)) {
		uintptr_t below = known.low - SMALLEST_PAGE;
		if (readable(below))
			known.low = below;
		else
			known.whole = true;
	}
	return address >= known.low && address < known.high;
}

static size_t copyable(uintptr_t start, size_t limit)
{
	uintptr_t end = page_of(start) + SMALLEST_PAGE;
	if (guest_on_own_stack(start))
		end = known.high;
	else
		while (end - start < limit && readable(end))
			end += SMALLEST_PAGE;
	return (end - start < limit ? end - start : limit) & -sizeof(uint64_t);
}

NOINLINE void guest_write_stack(uint64_t stamp)
{
	struct guest_thread *thread = guest_thread();
	size_t limit = guest.settings.stack_size;
	if (!thread || !limit)
		return;
	if (limit > WIRE_PAYLOAD_LIMIT - sizeof(struct wire_stack))
		limit = WIRE_PAYLOAD_LIMIT - sizeof(struct wire_stack);

	struct wire_stack registers;
	save_registers(&registers);
	uintptr_t start = registers.registers[0];
	size_t size = copyable(start, limit);
	struct guest_record record = { 0 };
	if (thread->arena->backlog < WIRE_BACKLOG_LIMIT / 8)
		record = guest_reserve_at(WIRE_STACK, sizeof(registers) + size, stamp);
	if (!record.payload) {
		thread->arena->shed_stacks++;
		return;
	}
	struct wire_stack *copy = record.payload;
	*copy = registers;
	copy_stack(copy + 1, (const void *)start, size);
	guest_commit(record);
}
