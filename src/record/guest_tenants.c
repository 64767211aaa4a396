/* Follows the threads that take slots: who each is, and when it has gone. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "record/guest_state.h"
#include "record/procfs.h"

/* A thread is looked for when its age has doubled, and at least this often. */
#define LONGEST_CHECK_INTERVAL (2 * SECOND)

uint64_t pid_namespace_of(int32_t pid)
{
	char path[sizeof("/proc/-2147483648/ns/pid")];
	snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
	struct stat status;
	return stat(pid ? path : "/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

/* A thread's id in its own namespace: the last number in its line "NSpid:". */
static int32_t innermost_id(int32_t tid)
{
	SCOPED_TEXT status = { 0 };
	char *at = procfs_read(&status, "/proc/%d/status", tid)
			   ? strstr(text_string(&status), "\nNSpid:")
			   : NULL;
	int32_t id = 0;
	for (at = at ? at + strlen("\nNSpid:") : NULL; at && *at == '\t';)
		id = strtol(at, &at, 10);
	return id;
}

static bool is_known_as(int32_t outer, uint64_t pid_namespace, int32_t inner)
{
	return pid_namespace_of(outer) == pid_namespace && innermost_id(outer) == inner;
}

/* Looks among the threads of a process or, for pid 0, among all processes; the newest first. */
static int32_t find_outer_id(int32_t pid, uint64_t pid_namespace, int32_t inner)
{
	pid_list ids = { 0 };
	procfs_list(pid, &ids);
	int32_t found = 0;
	for (size_t i = ids.count; i-- > 0 && !found;)
		if (is_known_as(ids.items[i], pid_namespace, inner))
			found = ids.items[i];
	vec_free(&ids);
	return found;
}

/* Replaces the ids that a thread in another pid namespace gave by ours, or by 0. */
static void translate(struct guests *guests, struct guest_task *task, uint64_t pid_namespace)
{
	uint64_t key = map_pair(pid_namespace, task->pid);
	int32_t pid = map_get(&guests->outer_pids, key);
	if (!pid || !is_known_as(pid, pid_namespace, task->pid))
		pid = find_outer_id(0, pid_namespace, task->pid);
	if (guests->outer_pids.count >= WIRE_SLOTS)
		map_free(&guests->outer_pids);
	map_put(&guests->outer_pids, key, pid);

	if (pid && task->tid != task->pid)
		task->tid = find_outer_id(pid, pid_namespace, task->tid);
	else
		task->tid = pid;
	task->pid = task->tid ? pid : 0;
}

static void adopt(struct guests *guests, uint32_t number, uint64_t now)
{
	struct wire_slot *slot = &guests->arena->slots[number];
	/* (F) pairs with (E) in take_slot(). */
	if (atomic_load_explicit(&slot->state, memory_order_acquire) == WIRE_SLOT_BLANK)
		return;
	struct tenant *tenant = calloc(1, sizeof(*tenant));
	if (!tenant || !vec_push(&guests->tenants, tenant)) {
		free(tenant);
		return;
	}
	guests->adopted[number / 64] |= 1ULL << number % 64;

	tenant->guests = guests;
	tenant->born = now;
	tenant->task = (struct guest_task){ .pid = slot->pid,
					    .tid = slot->tid,
					    .image = slot->image,
					    .number = number,
					    .slot = slot };
	uint64_t pid_namespace = slot->pid_namespace;
	if (tenant->task.pid <= 0 || tenant->task.tid <= 0)
		tenant->task.pid = 0;
	else if (pid_namespace && guests->pid_namespace && pid_namespace != guests->pid_namespace)
		translate(guests, &tenant->task, pid_namespace);
	for (int i = 0; i < WIRE_LANES; i++)
		lane_init(&tenant->lanes[i], tenant, &slot->first[i]);
}

static void evict(struct guests *guests, struct tenant *tenant)
{
	uint32_t number = tenant->task.number;
	for (int i = 0; i < WIRE_LANES; i++)
		lane_release(&tenant->lanes[i]);
	memset(tenant->task.slot, 0, sizeof(*tenant->task.slot));
	guests->adopted[number / 64] &= ~(1ULL << number % 64);
	give_back(guests->arena->slots_taken, number);
	free(tenant);
}

void tenants_update(struct guests *guests, uint64_t now)
{
	size_t kept = 0;
	vec_each(tenant, &guests->tenants) {
		if ((*tenant)->forgotten)
			evict(guests, *tenant);
		else
			guests->tenants.items[kept++] = *tenant;
	}
	guests->tenants.count = kept;

	for (uint32_t word = 0; word < COUNT_OF(guests->adopted); word++) {
		uint64_t fresh = guests->arena->slots_taken[word] & ~guests->adopted[word];
		for (; fresh; fresh &= fresh - 1)
			adopt(guests, word * 64 + __builtin_ctzll(fresh), now);
	}
}

void tenants_find_gone(struct guests *guests, uint64_t now)
{
	vec_each(each, &guests->tenants) {
		struct tenant *tenant = *each;
		const struct guest_task *task = &tenant->task;
		bool exiting = task->slot->state == WIRE_SLOT_EXITING;
		if (tenant->gone || (!exiting && now < tenant->next_check))
			continue;
		tenant->next_check = now + MIN(now - tenant->born, LONGEST_CHECK_INTERVAL);
		/* One that could not be found by its ids had gone already, unless /proc hides it.
		 */
		if (task->pid)
			tenant->gone = tgkill(task->pid, task->tid, 0) && errno == ESRCH;
		else
			tenant->gone = exiting || now - tenant->born > LONGEST_CHECK_INTERVAL;
	}
}

bool tenant_introduce(struct tenant *tenant, uint64_t time)
{
	struct guest_task *task = &tenant->task;
	if (!task->id && task->pid)
		task->id = recorder_thread(tenant->guests->recorder, task->pid, task->tid, time);
	return task->id;
}

void tenants_free(struct guests *guests)
{
	vec_each(tenant, &guests->tenants)
		free(*tenant);
	vec_free(&guests->tenants);
	map_free(&guests->outer_pids);
}
