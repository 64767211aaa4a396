/*
 * Keeps the events that say how things stand, by the rules of context.def. The writer makes
 * checkpoints from it, and the reader the context of a window. Its memory is bounded: when full it
 * forgets the older half of whatever takes most room.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "trace/event.h"
#include "trace/vocabulary.h"

/* A copy of an event; its cells and their values follow it. */
struct kept_event {
	struct weft_event event;
	struct weft_thread thread;
	uint64_t serial; /* 0 while it is only a spare buffer */
	uint32_t capacity;
	uint32_t slot;
};
typedef VEC(struct kept_event *) kept_events;

struct context {
	uint16_t first_rule[EV_COUNT]; /* plus one; 0 if the event has none */
	struct map owners;
	struct map exited[2]; /* threads whose last words are to be ignored: newer, older */
	uint64_t serial;
	size_t size;
	/* Optional: is told when an event is no longer in force, because another has come at
	 * `time`. */
	void (*ended)(struct context *context, const struct weft_event *began, uint64_t time);
};

void context_init(struct context *context);
void context_free(struct context *context);

static inline bool context_heeds(const struct context *context, const struct weft_type *type)
{
	return context->first_rule[type->builtin];
}

/* These are false when memory runs out. The event's type must be a stored type that is heeded. */
bool context_add(struct context *context, const struct weft_event *event);
/* The events in force, oldest first. They are valid until the next change. */
bool context_list(const struct context *context, kept_events *out);
