/* A cause in words: one sentence, a few lines of evidence, and one of advice. */
#include "base/units.h"
#include "diagnose/inquiry.h"
#include "model/frame.h"

/* A finding is said to belong to a part of the run if most of it lies within this share. */
#define LOCALISED 0.7
#define NEGLIGIBLE 0.05

static const char *const advice_for[REASON_COUNT] = {
	[REASON_COMPUTING] = "Make this code do less, or share it out among threads.",
	[REASON_HOLDING] = "Move the slow work out of the critical section, or split the lock.",
	[REASON_STRAGGLING] =
		"Even out the work between the threads, or hand it out in small pieces.",
	[REASON_SMALL_TRANSFERS] = "Buffer the data, and move it in fewer, larger calls.",
	[REASON_MANY_CALLS] = "Keep the results of these calls, or batch them.",
	[REASON_HANDING_OVER] =
		"Hand work over in batches, so that threads wake each other less often.",
	[REASON_YIELDING] = "Block on a condition or a semaphore instead of spinning.",
	[REASON_FAULTING] = "Reuse memory instead of touching fresh pages, or use huge pages.",
	[REASON_MAPPING] = "Keep the mappings and reuse them instead of making new ones.",
	[REASON_ALLOCATING] = "Allocate less often: reuse objects, or take them from a pool.",
	[REASON_FLUSHING] = "Flush once for many writes, or from a thread that nothing waits for.",
	[REASON_TRANSFERRING] = "Move less data, or overlap the transfer with other work.",
	[REASON_AWAITING_OUTSIDE] = "Look at the other end, or keep several requests in flight.",
	[REASON_SLEEPING] = "Wait for the event itself instead of sleeping, or sleep for less.",
	[REASON_TIMING_OUT] = "Wake the waiter when there is work for it, or shorten the timeout.",
	[REASON_CROWDED] = "Run no more busy threads than there are CPUs, or add CPUs.",
	[REASON_DISPLACED] =
		"Make those threads block, use fewer of them, or lower their priority.",
	[REASON_BUSY_MACHINE] = "Run it on a quieter machine, or raise its priority.",
	[REASON_CONFINED] = "Widen the threads' CPU affinity.",
	[REASON_THROTTLED] = "Raise the cgroup's CPU quota, or do less work.",
};

/* A cause, and what is known of its typical part. */
struct subject {
	struct inquiry *inquiry;
	const struct cause *cause;
	const struct activity *activity;
	const char *function;
	const char *call;
};

static bool is_coarse(const struct subject *it)
{
	return it->activity->coarse || it->cause->typical->charge->key.kind == CHARGE_COARSE;
}

/* The function that the typical part was in, if that is not the one named. */
static const char *within(const struct subject *it)
{
	struct place inner = place_of(&it->inquiry->survey.places, it->activity->stack);
	if (is_coarse(it) || !inner.function || inner.function == it->cause->place.function ||
	    inner.outermost)
		return "";
	return phrase(it->inquiry, " in %s", phrase_function(it->inquiry, inner));
}

/* Completes "... while it". NULL if nothing in particular fills the holds. */
static const char *holder_activity(const struct subject *it)
{
	const struct charge_key *key = &it->cause->typical->charge->key;
	struct inquiry *inquiry = it->inquiry;
	enum reason reason = reason_for(inquiry->model, key->kind, key->activity);
	if (key->kind == CHARGE_QUEUE)
		return "waits for a CPU";
	if (it->activity->object && key->kind == CHARGE_WAIT)
		return phrase(inquiry, "waits for %s",
			      phrase_resource(inquiry, it->activity->object));
	if (it->activity->object || key->kind == CHARGE_HANDOVER || key->kind == CHARGE_WAKING)
		return NULL;
	if (reason == REASON_COMPUTING)
		return phrase(inquiry, "computes%s", within(it));
	if (reason == REASON_SLEEPING)
		return phrase(inquiry, "sleeps%s", within(it));
	if (reason == REASON_FAULTING || reason == REASON_ALLOCATING)
		return reason == REASON_FAULTING ? "takes page faults" : "allocates memory";
	return phrase(inquiry, "%s %s", key->kind == CHARGE_WAIT ? "waits in" : "calls", it->call);
}

static void add_waiters(const struct subject *it, struct finding *finding)
{
	const struct model *model = it->inquiry->model;
	struct map stacks = { 0 };
	struct map threads = { 0 };
	vec_each(activity, &model->activities) {
		if (activity->object == it->cause->object)
			must(map_add(&stacks, activity_stack(activity), activity->time));
	}
	vec_each(pair, &model->lock_pairs) {
		if (pair->lock == it->cause->object)
			must(map_put(&threads, pair->waiter, 1));
	}
	model_each_thread(thread, model) {
		if (it->inquiry->survey.ties.threads[thread->index].barrier == it->cause->object)
			must(map_put(&threads, thread->index, 1));
	}
	const struct resource *object = resource_at(model, it->cause->object);
	uint32_t stack = stacks.count ? heaviest_key(&stacks) : object->first_site;
	if (threads.count)
		add_detail(finding, "waiters",
			   phrase(it->inquiry, "%s in %s, %s for %s in all",
				  phrase_count(it->inquiry, threads.count, "thread"),
				  phrase_place(it->inquiry,
					       place_innermost(&it->inquiry->survey.places, stack)),
				  phrase_count(it->inquiry, object->waits, "wait"),
				  format_time(object->waited).text));
	map_free(&stacks);
	map_free(&threads);
}

static void describe_lock(const struct subject *it, struct finding *finding)
{
	struct inquiry *inquiry = it->inquiry;
	const struct charge *charge = it->cause->typical->charge;
	const struct resource *lock = resource_at(inquiry->model, it->cause->object);
	const char *name = phrase_resource(inquiry, it->cause->object);
	const char *activity = holder_activity(it);
	const uint32_t stacks[] = { it->cause->place.stack, charge->released_at, finding->stack };
	for (size_t i = 0; i < COUNT_OF(stacks); i++) {
		if (place_find(&inquiry->survey.places, stacks[i], it->cause->place.function)
			    .function)
			finding->stack = stacks[i];
	}
	if (activity) {
		finding->summary = phrase(inquiry, "%s is held by %s while it %s", name,
					  it->function, activity);
	} else {
		finding->summary =
			phrase(inquiry, "%s is fought over; %s takes it most", name, it->function);
		finding->advice =
			"Take the lock less often: batch the updates, or keep them per thread.";
	}
	if (lock->kind == RESOURCE_SPINLOCK && activity)
		finding->advice = "Move the slow work out of the critical section, or use a mutex.";
	add_detail(finding, "holder", phrase_callers(inquiry, it->cause->place, finding->stack));
	add_waiters(it, finding);
	if (activity && it->activity->file && charge->key.kind != CHARGE_COARSE &&
	    !it->activity->after_call)
		add_detail(finding, "file", phrase_resource(inquiry, it->activity->file));
}

static void describe_barrier(const struct subject *it, struct finding *finding)
{
	struct inquiry *inquiry = it->inquiry;
	double leading = 0;
	vec_each(part, &it->cause->parts)
		leading += (*part)->charge->key.thread == it->cause->thread ? (*part)->time : 0;
	finding->summary = phrase(inquiry, "threads wait at %s for a straggler in %s",
				  phrase_resource(inquiry, it->cause->object), it->function);
	add_detail(finding, "straggler", phrase_callers(inquiry, it->cause->place, finding->stack));
	add_detail(finding, "thread",
		   leading > LOCALISED * it->cause->time
			   ? phrase_thread(inquiry, thread_at(inquiry->model, it->cause->thread))
			   : "a different one from round to round");
	add_waiters(it, finding);
}

static const char *summarise_transfers(const struct subject *it)
{
	struct traffic traffic = traffic_of(it->inquiry->model, it->activity);
	return phrase(it->inquiry, "%s makes %s calls of %s, %s each on average", it->function,
		      format_count(traffic.calls).text, it->call,
		      format_size(traffic.bytes / MAX(traffic.calls, 1)).text);
}

static const char *summarise_waits(const struct subject *it, const char *verb)
{
	uint64_t count = 0;
	double time = 0;
	vec_each(part, &it->cause->parts) {
		if ((*part)->charge->key.kind == CHARGE_WAIT) {
			count += (*part)->charge->count;
			time += (*part)->charge->time;
		}
	}
	if (count < 2 || it->inquiry->diagnosis->as_server)
		return phrase(it->inquiry, "%s %s", it->function, verb);
	return phrase(it->inquiry, "%s %s %s times, %s each on average", it->function, verb,
		      format_count(count).text, format_time(time / count).text);
}

static const char *summarise_queueing(const struct subject *it, const struct verdict *verdict)
{
	struct inquiry *inquiry = it->inquiry;
	const char *threads = phrase_count(inquiry, verdict->blames.competitors, "busy thread");
	switch (it->cause->reason) {
	case REASON_DISPLACED:
		return phrase(inquiry, "threads in %s take the CPUs from the work that matters",
			      it->function);
	case REASON_BUSY_MACHINE:
		return phrase(inquiry, "%s waits for CPUs that other programs have", it->function);
	case REASON_CONFINED:
		return phrase(inquiry, "%s in %s share a CPU while others stay unused", threads,
			      it->function);
	case REASON_THROTTLED:
		return phrase(inquiry, "%s is held back by its cgroup's CPU quota", it->function);
	default:
		return phrase(inquiry, "%s in %s queue for %s", threads, it->function,
			      phrase_count(inquiry, inquiry->survey.cpus, "CPU"));
	}
}

static const char *summarise(const struct subject *it, const struct verdict *verdict)
{
	struct inquiry *inquiry = it->inquiry;
	struct figure count = format_count(call_at(inquiry->model, it->activity->call)->count);
	const char *calls = count.text;
	switch (it->cause->reason) {
	case REASON_SMALL_TRANSFERS:
	case REASON_TRANSFERRING:
		if (it->activity->uninterruptible ||
		    !traffic_of(inquiry->model, it->activity).bytes)
			return phrase(inquiry, "%s waits for storage in %s, called %s times in all",
				      it->function, it->call, calls);
		return summarise_transfers(it);
	case REASON_MANY_CALLS:
	case REASON_MAPPING:
		return phrase(inquiry, "%s spends it in %s, called %s times in all", it->function,
			      it->call, calls);
	case REASON_HANDING_OVER:
		return phrase(inquiry, "%s spends it waking threads and being woken", it->function);
	case REASON_YIELDING:
		return phrase(inquiry, "%s spins on %s, called %s times in all", it->function,
			      it->call, calls);
	case REASON_FAULTING:
		return phrase(inquiry, "%s spends it in page faults", it->function);
	case REASON_ALLOCATING:
		return phrase(inquiry, "%s spends it allocating and freeing memory", it->function);
	case REASON_FLUSHING:
		return phrase(inquiry, "%s waits in %s, called %s times in all", it->function,
			      it->call, calls);
	case REASON_AWAITING_OUTSIDE:
		return phrase(inquiry, "%s waits in %s for something that is not traced",
			      it->function, it->call);
	case REASON_SLEEPING:
		return summarise_waits(it, "sleeps");
	case REASON_TIMING_OUT:
		return summarise_waits(it, "waits out a timeout");
	case REASON_CROWDED ... REASON_THROTTLED:
		return summarise_queueing(it, verdict);
	default:
		if (is_coarse(it))
			return phrase(inquiry,
				      "somewhere in or under %s; there are no samples to say where",
				      it->function);
		return phrase_place(inquiry, it->cause->place);
	}
}

/* The outermost frame that the function's time is spent in, where that is somebody else's code. */
static void add_callee(const struct subject *it, struct finding *finding)
{
	const struct weft_stack *stack = trace_stack(it->inquiry->model->trace, finding->stack);
	struct place inner = place_innermost(&it->inquiry->survey.places, finding->stack);
	if (!stack || !inner.frame || it->cause->typical_share < 0.5)
		return;
	for (const struct weft_frame *frame = inner.frame; frame-- > stack->frames;) {
		if (inner.function == it->cause->place.function && frame->named &&
		    !frame->inlined && !frame->kernel)
			inner = (struct place){ .frame = frame };
	}
	if (inner.function != it->cause->place.function)
		add_detail(finding, "much in", phrase_place(it->inquiry, inner));
}

static void describe_other(const struct subject *it, const struct verdict *verdict,
			   struct finding *finding)
{
	struct inquiry *inquiry = it->inquiry;
	const struct cause *cause = it->cause;
	finding->summary = summarise(it, verdict);
	if (cause->spread)
		finding->summary = phrase(inquiry, "spread over many functions, the most under %s",
					  it->function);
	if (cause->class == CLASS_RUNQUEUE)
		return;
	add_detail(finding, "stack", phrase_callers(inquiry, cause->place, finding->stack));
	if (cause->class == CLASS_CPU && !cause->spread && !is_coarse(it))
		add_callee(it, finding);
	if (cause->class != CLASS_CPU && cause->class != CLASS_MEMORY && it->activity->file) {
		finding->resource = phrase_resource_name(inquiry, it->activity->file);
		add_detail(finding, "file", finding->resource);
	} else if (cause->class != CLASS_CPU && it->activity->object) {
		finding->resource = phrase_resource_name(inquiry, it->activity->object);
		add_detail(finding, "object", finding->resource);
	}
}

/* The part of the run that holds nearly all of the cause's time. */
static void locate(const struct cause *cause, const struct profile *profile,
		   struct finding *finding)
{
	double when[PROFILE_BUCKETS] = { 0 };
	vec_each(part, &cause->parts) {
		const float *own = (*part)->charge->when;
		double sum = 0;
		for (size_t i = 0; i < PROFILE_BUCKETS; i++)
			sum += own[i];
		for (size_t i = 0; sum && i < PROFILE_BUCKETS; i++)
			when[i] += own[i] / sum * (*part)->time;
	}
	size_t first = 0;
	size_t last = PROFILE_BUCKETS - 1;
	for (double skipped = when[first]; first < last && skipped < NEGLIGIBLE / 2 * cause->time;)
		skipped += when[++first];
	for (double skipped = when[last]; first < last && skipped < NEGLIGIBLE / 2 * cause->time;)
		skipped += when[--last];
	uint64_t length = profile->to - profile->from;
	finding->from = profile->from + length * first / PROFILE_BUCKETS;
	finding->to = profile->from + length * (last + 1) / PROFILE_BUCKETS;
}

static void add_circumstances(const struct subject *it, const struct profile *profile,
			      struct finding *finding)
{
	struct inquiry *inquiry = it->inquiry;
	const struct model *model = inquiry->model;
	const struct thread *thread = thread_at(model, finding->thread);
	enum {
		LONGEST_COMMAND = 70
	};
	if (process_of(model, thread)->parent)
		add_detail(finding, "process",
			   phrase(inquiry, "%d  %.*s", thread->pid, LONGEST_COMMAND,
				  process_of(model, thread)->command));
	if (finding->to - finding->from < LOCALISED * (profile->to - profile->from)) {
		uint64_t middle = finding->from + (finding->to - finding->from) / 2;
		size_t next = vec_bisect(&model->phases, phase, phase->start > middle);
		add_detail(finding, "when",
			   phrase(inquiry, "from %s to %s%s%s", format_time(finding->from).text,
				  format_time(finding->to).text, next ? ", in phase " : "",
				  next ? model->phases.items[next - 1].name : ""));
	}
	uint64_t lost = 0;
	vec_each(loss, &model->losses)
		lost += loss->to >= finding->from && loss->from <= finding->to ? loss->count : 0;
	if (lost)
		add_detail(finding, "unsure",
			   phrase(inquiry, "%s were lost during it",
				  phrase_count(inquiry, lost, "event")));
}

struct finding describe(struct inquiry *inquiry, const struct profile *profile,
			const struct verdict *verdict, const struct cause *cause)
{
	const struct activity *activity =
		activity_at(inquiry->model, cause->typical->charge->key.activity);
	struct subject it = {
		.inquiry = inquiry,
		.cause = cause,
		.activity = activity,
		.function = phrase_function(inquiry, cause->place),
		.call = activity->call ? call_at(inquiry->model, activity->call)->name
				       : "the kernel",
	};
	struct finding finding = {
		.class = cause->class,
		.function = place_name(cause->place),
		.frame = cause->place.frame,
		.stack = activity_stack(activity) ? activity_stack(activity) : cause->place.stack,
		.resource = phrase_resource_name(inquiry, cause->object),
		.time = cause->time,
		.share = MIN(cause->time / verdict->blames.total, 1),
		.thread = cause->thread,
		.advice = advice_for[cause->reason],
	};
	locate(cause, profile, &finding);
	if (cause->class == CLASS_LOCK)
		describe_lock(&it, &finding);
	else if (cause->class == CLASS_BARRIER)
		describe_barrier(&it, &finding);
	else
		describe_other(&it, verdict, &finding);
	add_circumstances(&it, profile, &finding);
	return finding;
}
