/* Where each program is attached, and for which classes. */
#include <bpf/bpf.h>
#include <errno.h>

#include "base/units.h"
#include "record/kernel/kernel.h"

enum hook_form {
	HOOK_TYPED,    /* the program was loaded for this very tracepoint */
	HOOK_RAW,      /* it is attached by name */
	HOOK_OPTIONAL, /* likewise, and only some kernels have the tracepoint */
};

struct hook {
	const char *program;
	const char *tracepoint;
	enum hook_form form;
	uint32_t classes; /* those that need it, or ALWAYS */
};

#define ALWAYS 0
#define CALL_CLASSES \
	(KERNEL_CLASS(SYSCALL) | KERNEL_CLASS(FILE) | KERNEL_CLASS(SOCKET) | KERNEL_CLASS(IPC))

/* An exit is attached before its entry, so that no entry is left open. */
#define HANDLER(name, form)                                                  \
	{ "on_handler_exit", name "_exit", form, KERNEL_CLASS(SCHED) },      \
	{                                                                    \
		"on_handler_enter", name "_entry", form, KERNEL_CLASS(SCHED) \
	}

static const struct hook hooks[] = {
	{ "on_free", "sched_process_free", HOOK_RAW, ALWAYS },
	{ "on_exit", "sched_process_exit", HOOK_RAW, ALWAYS },
	{ "on_rename", "task_rename", HOOK_RAW, ALWAYS },
	{ "on_exec", "sched_process_exec", HOOK_TYPED, ALWAYS },
	{ "on_fork", "task_newtask", HOOK_TYPED, ALWAYS },
	{ "on_switch", "sched_switch", HOOK_TYPED, ALWAYS },

	{ "on_wake", "sched_waking", HOOK_RAW, KERNEL_CLASS(SCHED) },
	{ "on_softirq_exit", "softirq_exit", HOOK_RAW, KERNEL_CLASS(SCHED) },
	{ "on_softirq_enter", "softirq_entry", HOOK_RAW, KERNEL_CLASS(SCHED) },
	{ "on_softirq_raise", "softirq_raise", HOOK_RAW, KERNEL_CLASS(SCHED) },
	HANDLER("irq_handler", HOOK_RAW),
	HANDLER("hrtimer_expire", HOOK_RAW),
	HANDLER("irq_work", HOOK_OPTIONAL),
	HANDLER("call_function", HOOK_OPTIONAL),
	HANDLER("call_function_single", HOOK_OPTIONAL),

	{ "on_call_exit", "sys_exit", HOOK_RAW, CALL_CLASSES },
	{ "on_call_enter", "sys_enter", HOOK_TYPED, CALL_CLASSES },
};

static bool is_attached(const struct kernel *kernel, uint32_t row)
{
	vec_each(link, &kernel->links) {
		if (link->hook == row)
			return true;
	}
	return false;
}

/* 0, or an errno value. */
static int attach(struct kernel *kernel, uint32_t row)
{
	const struct hook *hook = &hooks[row];
	if (!vec_reserve(&kernel->links, kernel->links.count + 1))
		return ENOMEM;
	int fd = bpf_raw_tracepoint_open(hook->form == HOOK_TYPED ? NULL : hook->tracepoint,
					 kernel_program(kernel, hook->program));
	if (fd < 0)
		return errno;
	kernel->links.items[kernel->links.count++] = (struct kernel_link){ row, fd };
	return 0;
}

static bool is_needed(const struct hook *hook, uint32_t classes)
{
	return hook->classes == ALWAYS || hook->classes & classes;
}

static void detach_unneeded(struct kernel *kernel, uint32_t classes)
{
	size_t kept = 0;
	vec_each(link, &kernel->links) {
		if (is_needed(&hooks[link->hook], classes))
			kernel->links.items[kept++] = *link;
		else
			close(link->fd);
	}
	kernel->links.count = kept;
}

static void note_missing(struct kernel *kernel, const struct hook *hook, uint32_t classes, int code)
{
	SCOPED_TEXT names = { 0 };
	kernel_classes_format(&names, classes, 0);
	recorder_note(kernel->recorder, "not recording the kernel class %s: %s %s",
		      text_string(&names), hook->tracepoint,
		      code == ENOENT ? "is not in this kernel" : "was refused");
}

struct weft_error *kernel_select(struct kernel *kernel, uint32_t classes, uint32_t bare)
{
	struct kernel_control *control = kernel->control;
	if (classes & CALL_CLASSES && !(control->classes & CALL_CLASSES))
		control->calls_since = monotonic_now();

	for (uint32_t row = 0; row < COUNT_OF(hooks); row++) {
		const struct hook *hook = &hooks[row];
		int code = is_needed(hook, classes) && !is_attached(kernel, row)
				   ? attach(kernel, row)
				   : 0;
		if (!code || hook->form == HOOK_OPTIONAL)
			continue;
		if (hook->classes == ALWAYS)
			return error_new(code, "cannot attach to the tracepoint %s: %s",
					 hook->tracepoint, strerror(code));
		note_missing(kernel, hook, hook->classes & classes, code);
		classes &= ~hook->classes;
	}
	/* The programs may see either value first. */
	__atomic_store_n(&control->bare, bare & classes, __ATOMIC_RELAXED);
	__atomic_store_n(&control->classes, classes, __ATOMIC_RELAXED);
	detach_unneeded(kernel, classes);

	kernel->detail.length = 0;
	kernel_classes_format(&kernel->detail, classes, bare);
	kernel->source.detail = text_string(&kernel->detail);
	return NULL;
}

void kernel_detach(struct kernel *kernel)
{
	while (kernel->links.count)
		close(kernel->links.items[--kernel->links.count].fd);
	vec_free(&kernel->links);
}
