/*
 * Taking and releasing locks.
 *
 * A lock is tried first. If that succeeds, no clock is read and nothing is recorded: the lock is
 * only noted in the thread's slot, where its call site is found if somebody comes to wait for it.
 * An unlock looks in the table of waiters, and is recorded only if there are some.
 */
#pragma once

#include "guest/sync/wait.h"

#pragma GCC visibility push(hidden)

void forget_oldest_hold(struct wire_thread_sync *sync);
/* Takes the lock off the thread's list, and gives the mark that it was taken with. */
bool drop_hold(struct wire_thread_sync *sync, uintptr_t object, struct wire_mark *taken);
int lock_slowly(struct guest_thread *thread, struct call call, bool busy);
int unlock_slowly(struct guest_thread *thread, struct call call);
/* For the unlock and the lock that glibc does within a wait on a condition. */
void unlock_unseen(struct guest_thread *thread, uintptr_t mutex);
void lock_unseen(struct guest_thread *thread, uintptr_t mutex, uintptr_t site);

#pragma GCC visibility pop

static ALWAYS_INLINE void note_hold(struct wire_thread_sync *sync, struct wire_mark mark)
{
	if (unlikely(sync->held_count >= WIRE_HELD_LOCKS))
		forget_oldest_hold(sync);
	/* The place is claimed first, so that a signal handler that takes locks uses the next. */
	uint64_t place = sync->held_count++;
	atomic_signal_fence(memory_order_seq_cst);
	sync->held[place % WIRE_HELD_LOCKS] = mark;
}

static ALWAYS_INLINE bool acquired(int error)
{
	return !error || error == EOWNERDEAD;
}

/* `attempt` is the function that tries the same lock. Arguments that are not `valid` go straight
 * to the real function, to fail there. */
static ALWAYS_INLINE int call_lock(struct call call, enum wire_function attempt, bool valid)
{
	struct guest_thread *thread = guest_thread();
	enum wire_object kind = object_kind(call.function);
	enum wire_level level = level_of(thread, kind);
	uintptr_t object = call.arguments[0];
	if (unlikely(level == WIRE_LEVEL_OFF))
		return forward(call);
	if (unlikely(!valid))
		return lock_slowly(thread, call, false);
	/* A try that fails can leave a robust mutex locked. */
	if (kind == WIRE_MUTEX && unlikely(mutex_is_robust(object)))
		return lock_slowly(thread, call, mutex_is_locked(object));

	struct wire_mark mark = mark_of(call, is_shared(kind, object));
	int (*try)(uintptr_t) = next_address(&next_functions[attempt]);
	int returned = try(object);
	if (unlikely(returned)) {
		int error = error_of(attempt, returned);
		return lock_slowly(thread, call, error == EBUSY || error == EAGAIN);
	}
	note_hold(&thread->slot->sync, mark);
	thread->slot->sync.uncontended++;
	if (unlikely(level == WIRE_LEVEL_ALL))
		write_call(WIRE_CALL, guest_stamp(), mark, 0, 0);
	return 0;
}

static ALWAYS_INLINE int call_trylock(struct call call)
{
	struct guest_thread *thread = guest_thread();
	if (level_of(thread, object_kind(call.function)) == WIRE_LEVEL_OFF)
		return forward(call);
	return lock_slowly(thread, call, false);
}

static ALWAYS_INLINE int call_unlock(struct call call)
{
	struct guest_thread *thread = guest_thread();
	if (unlikely(!thread))
		return forward(call);
	struct wire_thread_sync *sync = &thread->slot->sync;
	uint64_t top = sync->held_count - 1;
	uintptr_t object = call.arguments[0];
	if (unlikely(top >= WIRE_HELD_LOCKS || sync->held[top].object != object))
		return unlock_slowly(thread, call);

	/* Relaxed: a waiter that is missed has only just come, and its wait is about to end. */
	struct wire_mark taken = sync->held[top];
	_Atomic uint32_t *waiters =
		&thread->arena->waiters.locks[bucket_of(thread, object, taken.shared)];
	if (unlikely(atomic_load_explicit(waiters, memory_order_relaxed)))
		return unlock_slowly(thread, call);

	sync->held_count = top;
	int (*unlock)(uintptr_t) = next_address(call.next);
	if (likely(level_of(thread, object_kind(call.function)) != WIRE_LEVEL_ALL))
		return unlock(object);

	uint64_t stamp = guest_stamp();
	int returned = unlock(object);
	write_call(WIRE_CALL, stamp, mark_of(call, taken.shared), 0,
		   error_of(call.function, returned));
	return returned;
}
