#include "diagnose/table.h"

#include "base/must.h"
#include "diagnose/names.h"

const struct table_kind *const table_kinds[] = {
	&spans_table, &probes_table,	   &ranks_table,      &mpi_calls_table,	 &threads_table,
	&locks_table, &lock_threads_table, &lock_pairs_table, &functions_table,	 &syscalls_table,
	&files_table, &processes_table,	   &cpus_table,	      &interrupts_table, NULL,
};

static int compare_rows(const void *a, const void *b, void *column)
{
	int index = *(const int *)column;
	return COMPARE(((const union table_cell *)b)[index].number,
		       ((const union table_cell *)a)[index].number);
}

struct table table_make(const struct table_kind *kind, struct model *model)
{
	struct table table = { .kind = kind, .width = 1 };
	while (kind->columns[table.width].key)
		table.width++;
	struct places places = { .model = model };
	kind->fill(&table, &places);
	places_free(&places);
	table.rows = table.cells.count / table.width;
	int order = kind->order;
	if (order >= 0 && table.rows)
		qsort_r(table.cells.items, table.rows, table.width * sizeof(union table_cell),
			compare_rows, &order);
	return table;
}

void table_free(struct table *table)
{
	vec_free(&table->cells);
	intern_free(&table->strings);
}

void table_text(struct table *table, const char *text)
{
	const char *copy = must(intern_string(&table->strings, text));
	must(vec_push(&table->cells, (union table_cell){ .text = copy }));
}

void table_number(struct table *table, int64_t number)
{
	must(vec_push(&table->cells, (union table_cell){ .number = number }));
}

void table_resource(struct table *table, struct places *places, uint32_t resource)
{
	SCOPED_TEXT name = { 0 };
	name_resource(&name, places, resource);
	table_text(table, text_string(&name));
}
