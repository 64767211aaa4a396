/*
 * Walks a copied stack, by call-frame rules where a module has them and by frame pointers where it
 * has not. It stops rather than guess: every frame that it gives lies in mapped code.
 */
#pragma once

#include "stack/snapshot.h"
#include "stack/space.h"

struct frame {
	struct module *module;
	uint64_t address; /* the module's; for a caller, one that lies within the call */
};

enum unwind_end {
	UNWIND_WHOLE,
	UNWIND_COPY_ENDED, /* the stack is deeper than the copy */
	UNWIND_TOO_DEEP,   /* it has more frames than were asked for */
	UNWIND_NO_RULE,	   /* code has neither rules nor a frame pointer */
	UNWIND_NO_MAPPING, /* an address is in no code that is known */
};

/* For whoever replaces return addresses on the stack with that of a trampoline. */
struct return_hook {
	/* Given the address found in the stack at `slot`, gives the one that belongs there. */
	uint64_t (*original)(struct return_hook *hook, int32_t pid, uint64_t slot,
			     uint64_t address);
};

struct unwinding {
	struct return_hook *hook; /* or NULL */
	struct frame *frames;	  /* receives them, innermost first */
	size_t most;
	size_t depth;
};

enum unwind_end unwind(const struct space *space, const struct stack_snapshot *snapshot,
		       struct unwinding *unwinding);
