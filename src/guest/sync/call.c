#include "guest/sync/lock.h"

enum {
	/* Of waiting time. A stack costs the thread about a thousandth of this. */
	MICROSECONDS_PER_EARNED_STACK = 500,
	/* Of real time, once a burst is used up. */
	MICROSECONDS_PER_SPARE_STACK = 2000,
	SPARE_STACK_BURST = 200,
};

struct next_function next_functions[WIRE_FUNCTIONS] = {
#define CALL(function, object, action, failure) { .name = #function },
#include "wire/calls.def"
#undef CALL
};

bool earns_stack(uint64_t *debt, uint64_t ticks)
{
	uint64_t price =
		(uint64_t)MICROSECONDS_PER_EARNED_STACK * guest.settings.ticks_per_microsecond;
	/* A debt is kept one too high, so that a thread's first wait can be told and has a stack.
	 */
	bool earned = !*debt || ticks >= price || (*debt += ticks) > price;
	if (earned)
		*debt = 1;
	return earned;
}

bool afford_stack(uint64_t stamp)
{
	static THREAD_LOCAL uint64_t paid_off; /* the stamp by which the stacks so far are */

	uint64_t price =
		(uint64_t)MICROSECONDS_PER_SPARE_STACK * guest.settings.ticks_per_microsecond;
	if (paid_off > stamp + SPARE_STACK_BURST * price)
		return false;
	paid_off = (paid_off > stamp ? paid_off : stamp) + price;
	return true;
}

int call_init(struct call call, uint64_t value)
{
	struct guest_thread *thread = guest_thread();
	enum wire_object kind = object_kind(call.function);
	enum wire_level level = level_of(thread, kind);
	int returned = forward(call);
	if (level == WIRE_LEVEL_OFF)
		return returned;

	int error = error_of(call.function, returned);
	struct wire_mark mark = mark_of(call, !error && is_shared(kind, call.arguments[0]));
	uint64_t stamp = guest_stamp();
	if (!error) {
		/* Some programs make a lock anew rather than unlock it, as after a fork. */
		drop_hold(&thread->slot->sync, mark.object, &(struct wire_mark){ 0 });
		if (afford_stack(stamp))
			guest_write_stack(stamp);
		write_call(WIRE_INIT, stamp, mark, value, 0);
	}
	if (level == WIRE_LEVEL_ALL)
		write_call(WIRE_CALL, stamp, mark, value, error);
	return returned;
}

int call_destroy(struct call call)
{
	struct guest_thread *thread = guest_thread();
	enum wire_level level = level_of(thread, object_kind(call.function));
	int returned = forward(call);
	if (level == WIRE_LEVEL_OFF)
		return returned;

	int error = error_of(call.function, returned);
	struct wire_mark mark = mark_of(call, false);
	uint64_t stamp = guest_stamp();
	if (level == WIRE_LEVEL_ALL)
		write_call(WIRE_CALL, stamp, mark, 0, error);
	if (!error) {
		drop_hold(&thread->slot->sync, mark.object, &(struct wire_mark){ 0 });
		write_call(WIRE_DESTROY, stamp, mark, 0, 0);
	}
	return returned;
}
