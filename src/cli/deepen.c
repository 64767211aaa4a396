#include "cli/deepen.h"

#include "base/must.h"
#include "base/units.h"

#define SHORTEST_PAUSE (200 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)

enum {
	/* The recorder does nothing else meanwhile, so it rests this many times as long. */
	REST_FACTOR = 10,
};

static struct weft_error *take_step(struct deepening *deepening,
				    const struct record_options *options, bool *changed)
{
	SCOPED(trace) *trace = NULL;
	SCOPED(model) *model = NULL;
	TRY(trace_open(&options->output, 1, &trace));
	TRY(model_read(trace, &(struct trace_filter){ .from = deepening->analysed_until }, &model));
	*changed = deep_step(&deepening->search, model, options->command && !options->duration);
	return NULL;
}

/* The search's patterns, known by their addresses, go first, so that the user's options hold. */
static void update_options(const struct deep_search *search, glob_list *patterns)
{
	glob_list updated = { 0 };
	vec_each(probe, &search->probes)
		must(probe->dropped || vec_push(&updated, probe->pattern));
	vec_each(pattern, patterns) {
		bool own = false;
		vec_each(probe, &search->probes)
			own |= probe->pattern == *pattern;
		must(own || vec_push(&updated, *pattern));
	}
	vec_free(patterns);
	*patterns = updated;
}

bool deepen(struct deepening *deepening, struct record_options *options,
	    const struct record_progress *progress)
{
	if (progress->paused || progress->elapsed < deepening->analysed_until + deepening->pause)
		return false;
	uint64_t began = monotonic_now();
	bool changed = false;
	/* A file that cannot be read yet is no reason to disturb the recording. */
	error_free(take_step(deepening, options, &changed));
	if (changed)
		update_options(&deepening->search, &options->probes);

	uint64_t pause = changed ? 0 : MIN(deepening->pause * 3 / 2, LONGEST_PAUSE);
	uint64_t rest = (monotonic_now() - began) * REST_FACTOR;
	deepening->pause = MAX(MAX(pause, SHORTEST_PAUSE), rest);
	deepening->analysed_until = progress->elapsed;
	return changed;
}
