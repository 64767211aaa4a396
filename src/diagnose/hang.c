/*
 * A hang with no ring in it. Follow the waits from the main thread to the one at the root, and say
 * why that will not wake. Waiting for input from outside is being idle, and waiting for a thread
 * that is working is being slow; neither is a hang.
 */
#include "diagnose/inquiry.h"
#include "diagnose/stuck.h"
#include "diagnose/thresholds.h"
#include "diagnose/ties.h"

enum {
	MOST_CHAIN_SHOWN = 6
};

/* Weakest first. */
enum hang_kind {
	HANG_NONE,
	HANG_IDLE_POOL, /* one of several alike, on something that has woken them before */
	HANG_NO_WRITER,
	HANG_NO_READER,
	HANG_NO_SIGNAL,
	HANG_SIGNALLER_EXITED,
	HANG_SIGNAL_LOST,
	HANG_BARRIER_SHORT,
	HANG_OWNER_EXITED,
};

struct scene {
	struct inquiry *inquiry;
	const struct model *model;
	struct stuck *stuck;
	bool listening; /* some thread waits for input from outside */
	bool working;	/* some thread is busy */
};

/* A pipe that the program made has both ends in it, unless the other went to an untraced child. */
static bool is_inner_pipe(const struct scene *scene, const struct stuck *it)
{
	if (resource_at(scene->model, it->resource)->kind != RESOURCE_PIPE)
		return false;
	vec_each(process, &scene->model->processes) {
		if (stuck_has_other_end(process, it))
			return true;
	}
	return false;
}

static bool is_listening(const struct scene *scene, const struct thread *thread)
{
	const struct slice *last = vec_last(&thread->slices);
	while (last->state != STATE_BLOCKED && last > thread->slices.items)
		last--;
	const struct activity *wait = activity_at(scene->model, last->activity);
	const struct stuck *it = &scene->stuck[thread->index];
	return !thread->ended && !thread->call.timed && waits_for_input(scene->model, wait) &&
	       !(it->thread && is_inner_pipe(scene, it)) &&
	       resource_at(scene->model, wait->file)->kind != RESOURCE_DEVICE;
}

static bool is_working(const struct model *model, const struct thread *thread)
{
	uint64_t from = model->end - stuck_threshold(model);
	uint64_t busy = 0;
	for (size_t i = thread_slice_before(thread, from); i < thread->slices.count; i++) {
		const struct slice *slice = &thread->slices.items[i];
		if (slice->state != STATE_BLOCKED || slice->waker ||
		    activity_at(model, slice->activity)->uninterruptible)
			busy += MAX(slice_end(thread, i), from) - MAX(slice->start, from);
	}
	return !thread->ended && busy > BUSY_SHARE * (model->end - from);
}

static const struct signal_mark *latest_signal(const struct resource *object)
{
	return object->last_unheard.time > object->last_signal.time ? &object->last_unheard
								    : &object->last_signal;
}

/* Each result may come through an object of its own, as futures do, and yet from one thread. */
static const struct thread *usual_waker(const struct model *model, const struct stuck *it)
{
	enum {
		FEWEST_WAKES = 3,
		SLICES_TRIED = 24
	};
	const struct thread *thread = it->thread;
	uint32_t waker = 0;
	int wakes = 0;
	for (size_t i = thread->slices.count - 1, tried = 0; i-- && tried++ < SLICES_TRIED;) {
		const struct slice *slice = &thread->slices.items[i];
		if (!slice->waker || waits_for_lock(model, activity_at(model, slice->activity)))
			continue;
		if (waker && waker != slice->waker)
			break;
		waker = slice->waker;
		wakes++;
	}
	return wakes >= FEWEST_WAKES ? thread_at(model, waker) : NULL;
}

static const struct thread *signaller_of(const struct model *model, const struct stuck *it)
{
	uint32_t known = latest_signal(resource_at(model, it->resource))->thread;
	return known ? thread_at(model, known) : usual_waker(model, it);
}

static size_t waiters_on(const struct scene *scene, uint32_t resource)
{
	size_t count = 0;
	model_each_thread(thread, scene->model)
		count += scene->stuck[thread->index].resource == resource;
	return count;
}

static enum hang_kind judge_signalled(const struct scene *scene, const struct stuck *it)
{
	const struct resource *object = resource_at(scene->model, it->resource);
	const struct signal_mark *signal = latest_signal(object);
	const struct thread *signaller = signaller_of(scene->model, it);
	bool alone = waiters_on(scene, it->resource) == 1;
	if (object->kind != RESOURCE_SEMAPHORE && signal == &object->last_unheard &&
	    signal->time < it->since && (!object->handovers || (alone && signaller->ended)))
		return HANG_SIGNAL_LOST;
	if (signaller && signaller->ended && signaller != it->thread)
		return HANG_SIGNALLER_EXITED;
	return alone ? HANG_NO_SIGNAL : HANG_IDLE_POOL;
}

static enum hang_kind judge(const struct scene *scene, const struct stuck *it)
{
	const struct resource *resource = resource_at(scene->model, it->resource);
	if (!it->thread)
		return HANG_NONE;
	if (it->held)
		return stuck_was_alive(scene->model, it->needs) ? HANG_NONE : HANG_OWNER_EXITED;
	if (resource_is_lock(resource) && !resource->makeshift)
		return HANG_NO_SIGNAL;
	switch (resource->kind) {
	case RESOURCE_BARRIER:
		return HANG_BARRIER_SHORT;
	case RESOURCE_CONDITION:
	case RESOURCE_SEMAPHORE:
	case RESOURCE_FUTEX:
		return judge_signalled(scene, it);
	case RESOURCE_PIPE:
		if (!is_inner_pipe(scene, it))
			return HANG_NONE;
		return it->call == CALL_WRITE ? HANG_NO_READER : HANG_NO_WRITER;
	default:
		return HANG_NONE;
	}
}

static bool is_role_working(const struct scene *scene, const struct thread *like)
{
	model_each_thread(thread, scene->model) {
		if (same_role(scene->model, thread, like) && is_working(scene->model, thread))
			return true;
	}
	return false;
}

/* Whether a thread that is still going could yet end the wait. */
static bool may_yet_wake(const struct scene *scene, const struct stuck *it, enum hang_kind kind)
{
	if (kind == HANG_OWNER_EXITED)
		return false;
	if (kind == HANG_BARRIER_SHORT)
		return is_role_working(scene, it->thread);
	if (kind == HANG_SIGNAL_LOST)
		return scene->listening && waiters_on(scene, it->resource) > 1;
	if (kind == HANG_SIGNALLER_EXITED)
		return scene->listening || is_role_working(scene, it->thread) ||
		       is_role_working(scene, signaller_of(scene->model, it));
	return scene->listening || scene->working;
}

/* The stuck thread that this one waits for: for certain, or because it signalled before. */
static const struct thread *next_in_chain(const struct scene *scene, const struct stuck *it)
{
	if (it->needs)
		return stuck_was_alive(scene->model, it->needs) ? it->needs : NULL;
	const struct resource *object = resource_at(scene->model, it->resource);
	const struct stuck *signaller = &scene->stuck[latest_signal(object)->thread];
	bool is_signalled =
		object->kind == RESOURCE_CONDITION || object->kind == RESOURCE_SEMAPHORE;
	if (!is_signalled || !signaller->thread || judge(scene, it) == HANG_SIGNAL_LOST)
		return NULL;
	return judge(scene, signaller) > HANG_IDLE_POOL || signaller->held ? signaller->thread
									   : NULL;
}

typedef VEC(const struct stuck *) wait_chain;

static bool chain_has(const wait_chain *chain, const struct thread *thread)
{
	vec_each(link, chain) {
		if ((*link)->thread == thread)
			return true;
	}
	return false;
}

/* Empty if the waits lead to a thread that is not stuck. */
static wait_chain follow(const struct scene *scene, const struct thread *thread)
{
	wait_chain chain = { 0 };
	while (thread && !chain_has(&chain, thread)) {
		const struct stuck *it = &scene->stuck[thread->index];
		if (!it->thread) {
			vec_free(&chain);
			break;
		}
		must(vec_push(&chain, it));
		thread = next_in_chain(scene, it);
	}
	return chain;
}

/* Nobody owns a condition, so a thread elsewhere that has a plainer reason may be the real root. */
static const struct stuck *plainest_root(const struct scene *scene, enum hang_kind to_beat)
{
	const struct stuck *best = NULL;
	model_each_thread(thread, scene->model) {
		const struct stuck *it = &scene->stuck[thread->index];
		enum hang_kind kind = judge(scene, it);
		if (kind > to_beat && !next_in_chain(scene, it) && !may_yet_wake(scene, it, kind)) {
			best = it;
			to_beat = kind;
		}
	}
	return best;
}

static const char *who_signalled(const struct scene *scene, const struct signal_mark *signal)
{
	struct inquiry *inquiry = scene->inquiry;
	const struct thread *thread = thread_at(scene->model, signal->thread);
	struct place place = place_innermost(&inquiry->survey.places,
					     signal->stack ? signal->stack : thread->routine);
	if (!place.frame)
		return phrase_thread(inquiry, thread);
	return phrase(inquiry, "thread %d in %s", thread->tid, phrase_place(inquiry, place));
}

static void explain_signals(const struct scene *scene, const struct stuck *it, enum hang_kind kind,
			    struct finding *finding)
{
	struct inquiry *inquiry = scene->inquiry;
	const struct signal_mark *signal = latest_signal(resource_at(scene->model, it->resource));
	const char *why = "no thread is going to signal it";
	finding->advice = "Signal it on every path that should end the wait, error paths included.";
	if (kind == HANG_SIGNAL_LOST) {
		why = "it was signalled before the wait began";
		finding->advice =
			"Keep the state in a variable under the mutex, and test it before waiting.";
	} else if (kind == HANG_SIGNALLER_EXITED) {
		why = signal->thread ? "the thread that signalled it has exited"
				     : "the thread that used to wake it has exited";
	} else if (!signal->thread) {
		why = "no thread has signalled it, and none is working";
	}
	finding->summary = phrase(inquiry, "%s, but %s", finding->summary, why);
	if (signal->thread)
		add_detail(finding, "signalled",
			   phrase(inquiry, "last at %s, by %s", format_time(signal->time).text,
				  who_signalled(scene, signal)));
}

static void explain_root(const struct scene *scene, const struct stuck *it, struct finding *finding)
{
	struct inquiry *inquiry = scene->inquiry;
	const struct resource *resource = resource_at(scene->model, it->resource);
	enum hang_kind kind = judge(scene, it);
	const char *why;
	if (kind == HANG_OWNER_EXITED) {
		struct place taker = place_innermost(&inquiry->survey.places, it->held->taken_at);
		why = phrase(inquiry, "thread %d exited while holding it", it->needs->tid);
		finding->advice =
			"Release the lock on every path out of the function that takes it.";
		if (taker.frame) {
			finding->function = place_name(taker);
			finding->frame = taker.frame;
			add_detail(finding, "taken in", phrase_place(inquiry, taker));
		}
	} else if (kind == HANG_BARRIER_SHORT) {
		size_t arrived = waiters_on(scene, it->resource);
		why = resource->parties ? phrase(inquiry, "only %zu of %u threads have arrived",
						 arrived, resource->parties)
					: "the other threads are not coming";
		finding->advice = "Have every thread reach the barrier, also one that finishes or "
				  "fails early.";
	} else if (kind == HANG_NO_WRITER || kind == HANG_NO_READER) {
		why = kind == HANG_NO_WRITER ? "its other end is open and nobody writes to it"
					     : "its other end is open and nobody reads from it";
		finding->advice = "Close the pipe's unused ends in every process, so that the end "
				  "of data is seen.";
	} else if (resource_is_lock(resource) && !resource->makeshift) {
		why = "its holder is not known, and no thread is working";
		finding->advice =
			"Look for a path that keeps the lock, or a fork while it was held.";
	} else {
		explain_signals(scene, it, kind, finding);
		return;
	}
	finding->summary = phrase(inquiry, "%s, but %s", finding->summary, why);
}

static struct finding describe_hang(const struct scene *scene, const wait_chain *chain)
{
	struct inquiry *inquiry = scene->inquiry;
	const struct stuck *root = *vec_last(chain);
	struct place place = place_innermost(&inquiry->survey.places, root->stack);
	struct finding finding = {
		.class = CLASS_HANG,
		.function = place_name(place),
		.frame = place.frame,
		.stack = root->stack,
		.resource = phrase_resource_name(inquiry, root->resource),
		.time = root->thread->end - root->since,
		.from = root->since,
		.to = root->thread->end,
		.thread = root->thread->index,
		.summary = phrase(inquiry, "%s waits for %s", phrase_function(inquiry, place),
				  phrase_wait(inquiry, root)),
	};
	finding.share = finding.time / MAX(scene->model->end - scene->model->start, 1);
	for (size_t i = chain->count - MIN(chain->count, MOST_CHAIN_SHOWN); i < chain->count; i++) {
		const struct stuck *it = chain->items[i];
		struct place at = place_innermost(&inquiry->survey.places, it->stack);
		add_detail(&finding, phrase(inquiry, "%d", it->thread->tid),
			   phrase_callers(inquiry, at, it->stack));
		add_detail(&finding, "", phrase(inquiry, "waits for %s", phrase_wait(inquiry, it)));
	}
	explain_root(scene, root, &finding);
	model_each_thread(thread, scene->model) {
		const struct stuck *other = &scene->stuck[thread->index];
		if (other->held && other->needs == root->thread && !chain_has(chain, thread)) {
			add_detail(&finding, "keeps out",
				   phrase(inquiry, "thread %d, which waits for %s", thread->tid,
					  phrase_wait(inquiry, other)));
			finding.advice =
				"Release the lock before waiting for a thread that needs it.";
			break;
		}
	}
	return finding;
}

uint64_t find_hang(struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;
	struct scene scene = { inquiry, model, stuck_find(model, stuck_threshold(model)), false,
			       false };
	model_each_thread(thread, model) {
		scene.listening |= is_listening(&scene, thread);
		scene.working |= is_working(model, thread);
	}
	wait_chain chain = follow(&scene, path_last_thread(model));
	const struct stuck *root = chain.count ? *vec_last(&chain) : NULL;
	enum hang_kind kind = root ? judge(&scene, root) : HANG_NONE;
	if (kind != HANG_NONE && may_yet_wake(&scene, root, kind))
		kind = HANG_NONE;

	/* Away from the main thread's waits, a parked thread is normal: only plain evidence counts.
	 */
	const struct stuck *other = NULL;
	if (kind < HANG_SIGNAL_LOST && kind != HANG_NO_WRITER && kind != HANG_NO_READER)
		other = plainest_root(&scene,
				      kind ? MAX(kind, HANG_NO_READER) : HANG_SIGNALLER_EXITED);
	if (other) {
		chain.count = kind ? chain.count : 0;
		must(vec_push(&chain, other));
	}
	uint64_t since = 0;
	if (kind || other) {
		must(vec_push(&inquiry->diagnosis->findings, describe_hang(&scene, &chain)));
		since = MAX((*vec_last(&chain))->since, 1);
	}
	vec_free(&chain);
	free(scene.stuck);
	return since;
}
