/*
 * Which threads are followed, and what is remembered of each. A thread is followed if its parent
 * is, if it is the command, or if it is a target; and then until the kernel frees it.
 */
#pragma once

#include "bpf/ring.h"

struct thread {
	struct kernel_ids ids;
	int32_t call; /* in progress, or KERNEL_NO_CALL */
	bool call_blocked;
	bool asleep;	  /* it blocked, and no wake-up has been recorded since */
	bool woken_early; /* by `early_waker`, before it had left its CPU */
	uint64_t call_entered;
	uint64_t arguments[KERNEL_CALL_ARGUMENTS];
	uint64_t unsampled_time; /* spent in calls since the last stack */
	uint64_t sites_seen;	 /* a bit for each hash of a stack pointer that has had a stack */
	uint64_t last_spot_check;
	struct kernel_waker early_waker;
};

/* Keyed by the address of the task, which unlike its tid survives exec. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(uint64_t));
	__uint(value_size, sizeof(struct thread));
} threads SEC(".maps");

enum {
	MOST_CGROUP_DEPTH = 16
};

static struct {
	int tgid;
	unsigned int level;
	struct pid_namespace *namespace;
} recorder;

/* Changing it makes every descriptor unknown again. */
static uint64_t descriptor_epoch;

static __always_inline struct thread *thread_of(const struct task_struct *task)
{
	uint64_t key = (uint64_t)task;
	return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct thread *current_thread(void)
{
	return thread_of(bpf_get_current_task_btf());
}

static __always_inline const struct upid *pid_at_level(const struct pid *pid, uint64_t level)
{
	return (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* The number that the recorder knows a pid by; 0 if it lies outside the recorder's namespace. */
static __noinline int32_t visible_number(const struct pid *pid)
{
	const struct upid *entry = pid_at_level(pid, recorder.level);
	if (BPF_CORE_READ(pid, level) < recorder.level ||
	    BPF_CORE_READ(entry, ns) != recorder.namespace)
		return 0;
	return BPF_CORE_READ(entry, nr);
}

static __always_inline struct kernel_ids ids_of(const struct task_struct *task)
{
	return (struct kernel_ids){ visible_number(BPF_CORE_READ(task, group_leader, thread_pid)),
				    visible_number(BPF_CORE_READ(task, thread_pid)) };
}

static __always_inline void read_name(const struct task_struct *task, char *name)
{
	bpf_core_read(name, KERNEL_NAME_SIZE, &task->comm);
}

static __always_inline enum kernel_party party_of(const struct task_struct *task,
						  const struct thread *thread)
{
	if (thread)
		return WHO_TRACED;
	if (task->pid == 0)
		return WHO_IDLE;
	if (task->tgid == recorder.tgid)
		return WHO_WEFT;
	return task->flags & PF_KTHREAD ? WHO_KERNEL : WHO_OTHER;
}

static __always_inline enum kernel_state state_of(const struct task_struct *task)
{
	unsigned int state = task->__state;
	if (!state)
		return STATE_PREEMPTED;
	if (state & TASK_DEAD)
		return STATE_DEAD;
	if (state & TASK_STOPPED_OR_TRACED)
		return STATE_STOPPED;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return STATE_UNINTERRUPTIBLE;
	return STATE_SLEEPING;
}

static __always_inline struct thread *follow(const struct task_struct *task, struct kernel_ids ids)
{
	uint64_t key = (uint64_t)task;
	struct thread fresh;
	__builtin_memset(&fresh, 0, sizeof(fresh));
	fresh.ids = ids;
	fresh.call = KERNEL_NO_CALL;
	if (bpf_map_update_elem(&threads, &key, &fresh, BPF_NOEXIST) == 0)
		return thread_of(task);
	if (!thread_of(task))
		__sync_fetch_and_add(&control.unfollowed, 1);
	return NULL;
}

static __always_inline void unfollow(const struct task_struct *task)
{
	uint64_t key = (uint64_t)task;
	if (thread_of(task))
		bpf_map_delete_elem(&threads, &key);
}

static __always_inline bool in_cgroup(const struct task_struct *task, uint64_t id)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	for (int depth = 0; cgroup && depth < MOST_CGROUP_DEPTH; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* Whether a whole-system recording wants the task. It never wants the recorder. */
static __noinline bool matches_filter(const struct task_struct *task)
{
	const struct kernel_filter *filter = &control.filter;
	uint32_t parts = filter->parts;
	if (!parts || task->pid == 0 || task->tgid == recorder.tgid)
		return false;
	if (parts & FILTER_USER && task->real_cred->euid.val != filter->user)
		return false;
	if (parts & FILTER_GROUP && task->real_cred->egid.val != filter->group)
		return false;
	if (parts & FILTER_PROCESS_GROUP &&
	    visible_number(BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID])) !=
		    filter->process_group)
		return false;
	return !(parts & FILTER_CGROUP) || in_cgroup(task, filter->cgroup);
}

static __always_inline bool passes_filter(const struct task_struct *task)
{
	return settings.filtering && matches_filter(task);
}

static __always_inline void read_registers(struct task_struct *task, uint64_t *registers)
{
	bpf_probe_read_kernel(registers, USER_REGISTER_WORDS * sizeof(*registers),
			      (const void *)bpf_task_pt_regs(task));
}

/* Notes the call that a blocked thread is in, as if its entry had just been seen. */
static __always_inline void resume_call(struct task_struct *task, struct thread *thread)
{
	const struct pt_regs *registers = (const void *)bpf_task_pt_regs(task);
	int call = CALL_IN_PROGRESS(registers);
	if (call < 0)
		return;
	read_arguments(registers, thread->arguments);
	thread->call_entered = bpf_ktime_get_ns();
	thread->call_blocked = true;
	thread->call = IN_COMPAT_CALL(task) ? call + KERNEL_COMPAT_CALL : call;
}

/* Starts to follow a thread that already exists, and records how it stands. */
static __noinline struct thread *adopt(struct task_struct *task, enum kernel_state state)
{
	struct kernel_ids ids = ids_of(task);
	if (!ids.tid || task->flags & PF_EXITING)
		return NULL;
	/* The record is claimed first, so that it precedes every other of this thread. */
	struct kernel_found *found = ring_claim(KERNEL_FOUND, sizeof(*found), &ids);
	struct thread *thread = follow(task, ids);
	bool in_kernel_only = task->flags & PF_KTHREAD;
	if (thread && state != STATE_PREEMPTED && state != STATE_ON_CPU) {
		thread->asleep = true;
		if (!in_kernel_only)
			resume_call(task, thread);
	}
	if (!found)
		return thread;
	if (!thread) {
		ring_void(&found->head);
		return NULL;
	}

	read_name(task, found->name);
	found->parent = ids_of(task->real_parent);
	found->state = state;
	found->cpu = task->wake_cpu;
	found->call = thread->call;
	for (int i = 0; i < 3; i++)
		found->arguments[i] = thread->arguments[i];
	if (in_kernel_only)
		__builtin_memset(found->registers, 0, sizeof(found->registers));
	else
		read_registers(task, found->registers);
	__sync_fetch_and_add(&control.adopted, 1);
	ring_seal(&found->head);
	return thread;
}
