/* `weft why --deep`: analyses the trace while it grows, and moves the probes. */
#pragma once

#include "diagnose/deep.h"
#include "record/recorder.h"

/* All zeros is one that has not begun. It owns the patterns that it adds to the options. */
struct deepening {
	struct deep_search search;
	uint64_t analysed_until;
	uint64_t pause;
};

/* True if it has changed the options' probes. */
bool deepen(struct deepening *deepening, struct record_options *options,
	    const struct record_progress *progress);
