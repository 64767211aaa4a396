/* What `weft cut` and `weft merge` share: both write what they read as a new trace. */
#pragma once

#include "cli/reading.h"

struct copying {
	const char *output;
	struct reading reading;
};

/* -o, whose settings are a struct copying. */
extern const struct cli_option copying_options[];

/* Gives the exit status, and frees the settings. */
int copying_run(const struct command *command, struct copying *copying, char **paths);
