/*
 * Runs the reading commands within this process. Whatever the trace holds, they may print only text
 * that a terminal does not obey, their JSON must parse, and a trace that they write must be sound.
 */
#include <ftw.h>
#include <getopt.h>
#include <sqlite3.h>
#include <stdio.h>

#include "cli/command.h"
#include "fuzz.h"

#define OUT "out"

/* Each reads SCRATCH_TRACE, which is the default. A '|' parts the words. */
static const char *const lines[] = {
	"report|--rows|all|--explain",
	"report|--json|--explain",
	"report|--from|1ms|--to|1s",
	"report|--pid|1|--tid|2",
	"diff|" SCRATCH_TRACE "|" SCRATCH_TRACE,
	"diff|--json|" SCRATCH_TRACE "|" SCRATCH_TRACE,
	"metric|cpu|--focus|function:*",
	"metric|waiting|--json|--focus|lock:*",
	"metric|bytes|--focus|file:*",
	"metric|calls|--from|1ms",
	"metric|counter:a",
	"dump|--stacks",
	"dump|--json",
	"dump|--tree",
	"info",
	"info|--json",
	"check",
	"cut|-o|" OUT "|--from|1ms",
	"cut|-o|" OUT "|--pid|1",
	"merge|-o|" OUT "|" SCRATCH_TRACE "|" SCRATCH_TRACE,
	"view|-o|" OUT,
	"view|-o|" OUT "|--from|1ms",
	"sql|--schema",
	"sql|select * from events; select * from stacks; select * from threads",
	"sql|--json|select * from states; select * from waits; select * from findings",
	"sql|--csv|select * from locks; select * from events where time > 1000000",
	"export|--format|perfetto|-o|" OUT,
	"export|--format|perfetto|-o|" OUT "|--from|1ms",
	"export|--format|ctf|-o|" OUT,
	"export|--format|paje",
	"export|--format|pprof|-o|" OUT,
	"export|--format|folded|--profile|wall",
	"export|--format|folded|--profile|critical",
	"export|--format|csv",
};

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
};

static int run_words(const char *line)
{
	SCOPED(string) *copy = must(strdup(line));
	char *words[16] = { 0 };
	int count = 0;
	for (char *rest = copy; rest;)
		words[count++] = strsep(&rest, "|");
	optind = 0;
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i]->name, words[0]) == 0)
			return commands[i]->run(count, words);
	}
	fuzz_fail("there is no command %s", words[0]);
}

static void require_json(struct weft_bytes line)
{
	static sqlite3 *database;
	static sqlite3_stmt *query;
	if (!database) {
		sqlite3_open(":memory:", &database);
		sqlite3_prepare_v2(database, "select json_valid(?)", -1, &query, NULL);
	}
	sqlite3_bind_text(query, 1, line.data, line.size, SQLITE_STATIC);
	if (sqlite3_step(query) != SQLITE_ROW || !sqlite3_column_int(query, 0))
		fuzz_fail("this is not JSON: %.*s", (int)line.size, line.data);
	sqlite3_reset(query);
}

static void require_text(const char *path, bool json_lines)
{
	SCOPED_INPUT output = { 0 };
	SCOPED_TEXT line = { 0 };
	SCOPED_TEXT shown = { 0 };
	require_success(input_open(path, &output));
	for (struct input_cursor rest = input_at(&output, 0, false); take_line(&rest, &line);) {
		shown.length = 0;
		text_append_printable(&shown, line.data, line.length);
		if (shown.length != line.length)
			fuzz_fail("a terminal would obey this: %s", text_string(&shown));
		if (json_lines)
			require_json((struct weft_bytes){ text_string(&line), line.length });
	}
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

void run_command(unsigned choice)
{
	const char *line = lines[choice % COUNT_OF(lines)];
	SCOPED_FD printed = scratch_create("stdout");
	REQUIRE(dup2(printed, STDOUT_FILENO) >= 0);
	FILE *true_stderr = stderr;
	stderr = must(fdopen(scratch_create("stderr"), "w"));
	int status = run_words(line);
	fclose(stderr);
	stderr = true_stderr;
	fflush(stdout);

	require_text("stdout", strstr(line, "--json") && !strstr(line, "sql|"));
	require_text("stderr", false);
	if (!status && (strstr(line, "cut|") || strstr(line, "merge|")))
		require_sound(OUT);
	nftw(OUT, remove_one, 2, FTW_DEPTH | FTW_PHYS);
}
