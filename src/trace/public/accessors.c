/* Types, events and stacks are opaque to the public, so that their layouts are free to change. */
#include <weft/read.h>

#include "trace/reader.h"

const char *weft_type_facility(const struct weft_type *type)
{
	return type->facility;
}

const char *weft_type_name(const struct weft_type *type)
{
	return type->name;
}

const char *weft_type_description(const struct weft_type *type)
{
	return type->description;
}

const char *weft_type_format(const struct weft_type *type)
{
	return type->format;
}

const struct weft_field *weft_type_field(const struct weft_type *type, size_t position)
{
	return position < type->field_count ? &type->fields[position] : NULL;
}

const char *weft_field_name(const struct weft_field *field)
{
	return field->name;
}

const char *weft_field_description(const struct weft_field *field)
{
	return field->description;
}

enum weft_kind weft_field_kind(const struct weft_field *field)
{
	return field->kind;
}

bool weft_field_is_hex(const struct weft_field *field)
{
	return field->display == WEFT_DISPLAY_HEX;
}

const struct weft_field *weft_field_member(const struct weft_field *field, size_t position)
{
	return position < field_member_count(field) ? &field->members[position] : NULL;
}

const char *weft_field_label(const struct weft_field *field, size_t index, int64_t *value)
{
	if (field->kind != WEFT_KIND_ENUM || index >= field->count)
		return NULL;
	*value = field->labels[index].value;
	return field->labels[index].name;
}

const char *weft_kind_name(enum weft_kind kind)
{
	return kind >= WEFT_KIND_U8 && kind <= WEFT_KIND_STACK ? kind_name(kind) : "unknown";
}

uint64_t weft_event_time(const struct weft_event *event)
{
	return event->time;
}

const struct weft_type *weft_event_type(const struct weft_event *event)
{
	return event->type;
}

int32_t weft_event_pid(const struct weft_event *event)
{
	return event->thread->pid;
}

int32_t weft_event_tid(const struct weft_event *event)
{
	return event->thread->tid;
}

int32_t weft_event_cpu(const struct weft_event *event)
{
	return (int32_t)event->cpu;
}

const char *weft_event_host(const struct weft_trace *trace, const struct weft_event *event)
{
	return event->thread->index ? trace_host(trace, event->thread->host) : "";
}

const struct weft_stack *weft_event_stack(struct weft_trace *trace, const struct weft_event *event)
{
	return trace_stack(trace, event->stack);
}

const struct weft_frame *weft_stack_frame(const struct weft_stack *stack, size_t index)
{
	return index < stack->depth ? &stack->frames[index] : NULL;
}

bool weft_stack_is_cut(const struct weft_stack *stack)
{
	return stack->cut;
}

const char *weft_frame_function(const struct weft_frame *frame)
{
	return frame->function;
}

const char *weft_frame_file(const struct weft_frame *frame)
{
	return frame->file;
}

uint32_t weft_frame_line(const struct weft_frame *frame)
{
	return frame->line;
}

const char *weft_frame_module(const struct weft_frame *frame)
{
	return frame->module;
}

uint64_t weft_frame_address(const struct weft_frame *frame)
{
	return frame->address;
}

bool weft_frame_is_inlined(const struct weft_frame *frame)
{
	return frame->inlined;
}

bool weft_frame_is_kernel(const struct weft_frame *frame)
{
	return frame->kernel;
}
