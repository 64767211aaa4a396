/* Part of a flight recording, on its way to becoming a whole trace. */
#pragma once

#include "trace/write/definitions.h"
#include "trace/write/ring.h"
#include "trace/writer.h"

struct snapshot {
	struct definitions *definitions;
	kept_blocks blocks;
	uint64_t limit;
	uint64_t wall;
	uint64_t end;
};
