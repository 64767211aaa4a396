#include "base/must.h"
#include "base/units.h"
#include "diagnose/table.h"
#include "model/frame.h"

static char *describe_gaps(const struct probed_function *function)
{
	struct figure when = format_time(function->reduced_at);
	if (function->least_level == PROBE_OFF)
		return must_format("off at %s", when.text);
	if (function->least_level == PROBE_COUNTING)
		return must_format("only counted from %s", when.text);
	if (function->timed < function->calls)
		return must_format("%s not timed",
				   format_count(function->calls - function->timed).text);
	return must_format("%s", "");
}

static void fill_probes(struct table *table, struct places *places)
{
	vec_each(function, &places->model->probed.functions) {
		if (!function->calls)
			continue;
		table_text(table, function->frame->function);
		table_text(table, path_tail(function->frame->module));
		table_number(table, function->calls);
		table_number(table, function->timed);
		table_number(table, function->total);
		table_number(table, function->self);
		table_number(table, probed_percentile(function, 0.5));
		table_number(table, probed_percentile(function, 0.9));
		table_number(table, probed_percentile(function, 0.99));
		table_number(table, function->longest);
		/* A split of only the long calls would not add up to the total. */
		for (int state = 0; state < STATE_COUNT; state++)
			table_number(table, function->recorded == function->timed
						    ? function->time_in[state]
						    : 0);
		SCOPED(string) *gaps = describe_gaps(function);
		table_text(table, gaps);
	}
}

static const struct column probes_columns[] = {
	{ "name", "function", COLUMN_TEXT },
	{ "module", NULL, COLUMN_TEXT },
	{ "calls", "calls", COLUMN_COUNT },
	{ "timed_calls", NULL, COLUMN_COUNT },
	{ "total_seconds", "total", COLUMN_TIME },
	{ "self_seconds", "self", COLUMN_TIME },
	{ "p50_seconds", "median", COLUMN_TIME },
	{ "p90_seconds", NULL, COLUMN_TIME },
	{ "p99_seconds", "99%", COLUMN_TIME },
	{ "max_seconds", "longest", COLUMN_TIME },
	{ "running_seconds", "running", COLUMN_TIME },
	{ "runnable_seconds", "runnable", COLUMN_TIME },
	{ "blocked_seconds", "blocked", COLUMN_TIME },
	{ "note", "note", COLUMN_TEXT },
	{ 0 },
};

const struct table_kind probes_table = {
	.name = "probes",
	.title = "Probed functions",
	.columns = probes_columns,
	.order = 4,
	.fill = fill_probes,
};
