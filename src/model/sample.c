/* What running threads were doing, and what stands in for samples and switches without root. */
#include "model/feed.h"

void on_cpu_sample(const struct arrival *at, const struct ev_cpu_sample *event)
{
	struct thread *thread = at->thread;
	const struct current_call *call = &thread->call;
	struct activity activity = {
		.call = call->call ? call->call : thread->last_call,
		.file = call->call ? call->file : thread->last_file,
		.object = call->call && call->futex ? call->futex : thread->wait.object,
		.stack = at->event->stack,
		.running = true,
		.in_kernel = event->kernel,
		.after_call = !call->call,
	};
	/* An ordinary user's samples in the kernel have no stack: the thread's last one stands in.
	 */
	if (!activity.stack && event->kernel) {
		bool calling = thread->recent.call_time * 4 > at->time - thread->recent.since;
		activity.stack = calling && thread->recent.call_stack ? thread->recent.call_stack
								      : thread->recent.sample_stack;
		activity.after_call = !call->call && !calling;
		activity.unplaced = true;
	}
	thread->recent.sample_stack =
		at->event->stack ? at->event->stack : thread->recent.sample_stack;
	if (at->event->stack || !thread->recent.since) {
		thread->recent.since = at->time;
		thread->recent.call_time = 0;
	}
	struct sample sample = { at->time, model_activity(at->model, &activity), event->period };
	must(vec_push(&thread->samples, sample));
	at->model->has_samples = true;
}

void on_sched_usage(const struct arrival *at, const struct ev_sched_usage *event)
{
	at->thread->reported_running += event->running;
	at->thread->reported_runnable += event->runnable;
}

void on_task_sample(const struct arrival *at, const struct ev_task_sample *event)
{
	if (event->state != TASK_RUNNING && at->event->stack)
		at->thread->standing = at->event->stack;
}
