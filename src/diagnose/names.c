#include "diagnose/names.h"

#include <inttypes.h>

#include "model/frame.h"

void name_source_line(struct text *out, const char *before, const struct weft_frame *frame)
{
	if (frame && *frame->file && frame->line)
		text_printf(out, "%s%s:%u", before, path_tail(frame->file), frame->line);
}

void name_resource(struct text *out, struct places *places, uint32_t resource)
{
	const struct resource *it = resource_at(places->model, resource);
	const char *kind = resource_kind_name(it->kind);
	if (it->name || !resource) {
		text_puts(out, resource ? it->name : "");
		return;
	}
	if (it->thread) {
		text_printf(out, "thread %d", thread_at(places->model, it->thread)->tid);
		return;
	}
	struct place made = place_innermost(places, it->made_at);
	struct place used = place_innermost(places, it->first_site);
	if (made.frame || used.frame) {
		text_printf(out, "%s %s in %s", kind, made.frame ? "made" : "used",
			    place_name(made.frame ? made : used));
		name_source_line(out, " ", made.frame ? made.frame : used.frame);
	} else {
		text_printf(out, "%s at %#" PRIx64, kind, it->address);
	}
}
