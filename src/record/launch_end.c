/*
 * Ends a command's whole tree. The command shares weft's process group, as it would untraced, so
 * its processes are found one by one. Each is remembered with its start time, so that a pid that
 * has passed to a stranger is left alone.
 */
#include <sys/wait.h>

#include "base/map.h"
#include "base/units.h"
#include "record/launch.h"

#define GRACE SECOND
#define PAUSE (10 * MILLISECOND)

/* Adds descendants to a map from pid to the time by which that process had started. */
static void add_descendants(struct map *tree)
{
	pid_list all = { 0 };
	procfs_processes(&all);
	for (size_t known = 0; known != tree->count;) {
		known = tree->count;
		vec_each(pid, &all) {
			struct procfs_stat stat;
			if (!map_get(tree, *pid) && procfs_stat(*pid, &stat) &&
			    map_get(tree, stat.parent))
				map_put(tree, *pid, monotonic_now());
		}
	}
	vec_free(&all);
}

static bool is_alive(int32_t pid, uint64_t started_by)
{
	struct procfs_stat stat;
	uint64_t threads;
	if (!procfs_stat(pid, &stat) || stat.started > started_by)
		return false;
	return stat.state != 'Z' || (procfs_status(pid, "Threads", 10, &threads) && threads > 1);
}

/* Drops the dead from the tree and signals the rest. Returns whether any is left. */
static bool signal_tree(struct map *tree, int signal)
{
	struct map alive = { 0 };
	map_each(entry, tree) {
		if (is_alive(entry->key, entry->value) && kill(entry->key, signal) == 0)
			map_put(&alive, entry->key, entry->value);
	}
	map_free(tree);
	*tree = alive;
	return tree->count;
}

static void signal_for_a_while(struct map *tree, int signal)
{
	uint64_t deadline = monotonic_now() + GRACE;
	while (signal_tree(tree, signal) && monotonic_now() < deadline) {
		add_descendants(tree);
		usleep(PAUSE / MICROSECOND);
	}
}

void launch_end_tree(struct launch *launch, pid_list others)
{
	/* If /proc numbers processes differently, only the command itself is safe to end. */
	if (!procfs_is_ours()) {
		vec_free(&others);
		kill(launch->pid, SIGKILL);
		return;
	}
	struct map tree = { 0 };
	if (!launch->ended)
		map_put(&tree, launch->pid, monotonic_now());
	vec_each(pid, &others)
		map_put(&tree, *pid, monotonic_now());
	vec_free(&others);

	add_descendants(&tree);
	signal_tree(&tree, SIGTERM);
	signal_tree(&tree, SIGCONT);
	signal_for_a_while(&tree, 0);
	signal_for_a_while(&tree, SIGKILL);
	map_free(&tree);

	/* A command that even SIGKILL cannot end is left to init. */
	if (!launch_reap(launch))
		kill(launch->pid, SIGKILL);
	launch->ended = true;
}
