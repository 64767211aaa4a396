/*
 * A command is a table of options and a function. Parsing, help and completion all come from the
 * table. Results go to stdout, and weft's own notes to stderr.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
	EXIT_USAGE = 2
};

struct cli_option {
	const char *name;  /* NULL ends a table */
	char letter;	   /* or 0 */
	const char *value; /* what help calls its value, or NULL if it takes none */
	const char *help;
	/* Stores the value in the settings of its group. */
	struct weft_error *(*set)(void *settings, const char *value);
};

/* Commands share tables, so each table fills its own part of a command's settings. */
struct option_group {
	const struct cli_option *options;
	size_t offset;
};

struct command {
	const char *name;
	const char *operands; /* for the usage line */
	const char *summary;
	struct option_group groups[4];
	bool runs_program; /* the first operand ends the options */
	/* argv[0] is the command's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

/* Returns the operands, ended by NULL. Exits after --help, and on a usage error. */
char **command_parse(const struct command *command, int argc, char **argv, void *settings);
_Noreturn void command_usage_error(const struct command *command, const char *format, ...)
	PRINTF_LIKE(2, 3);
void command_print_help(const struct command *command);

/* A setter for a group whose settings are one bool, and the table for --json that uses it. */
struct weft_error *option_set_flag(void *flag, const char *value);
extern const struct cli_option json_option[];

/* Writes "weft: " and a line to stderr, made safe for a terminal. */
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints and frees the error, if there is one. Returns the exit status. */
int cli_status(struct weft_error *error);
/* Writes the text to stdout and empties it. */
struct weft_error *cli_print(struct text *text);
