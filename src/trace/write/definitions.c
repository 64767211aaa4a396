#include "trace/write/definitions.h"

#include <errno.h>

#include "trace/vocabulary.h"

/* The end of the room is kept for built-in types, which cannot be refused. */
#define ROOM_FOR_OWN_TYPES (MAX_DEFINITIONS_SIZE * 3 / 4)

static struct weft_error *add_record(struct definitions *definitions, enum record_tag tag,
				     struct text *body)
{
	struct weft_error *error = NULL;
	pthread_mutex_lock(&definitions->lock);
	if (definitions->records.length + body->length + 2 * MAX_VARINT_SIZE > MAX_DEFINITIONS_SIZE)
		error = error_new(E2BIG, "the trace has too many properties and event types");
	else
		put_record(&definitions->records, tag, body);
	if (!error && definitions->records.failed)
		error = error_no_memory();
	pthread_mutex_unlock(&definitions->lock);
	return error;
}

struct weft_error *definitions_add_property(struct definitions *definitions, const char *key,
					    const char *value)
{
	SCOPED_TEXT body = { 0 };
	put_string(&body, key);
	put_string(&body, value);
	return add_record(definitions, RECORD_PROPERTY, &body);
}

static struct weft_error *install(struct definitions *definitions, uint32_t id,
				  const struct text *encoding)
{
	SCOPED(stored_type) *stored = NULL;
	TRY(stored_type_decode((struct weft_bytes){ encoding->data, encoding->length }, &stored));
	SCOPED_TEXT body = { 0 };
	put_varint(&body, id);
	put_sized(&body, encoding->data, encoding->length);
	TRY(add_record(definitions, RECORD_TYPE, &body));
	stored->type.index = id;
	definitions->types[id] = TAKE(stored);
	definitions->type_limit = MAX(definitions->type_limit, id + 1);
	return NULL;
}

struct weft_error *definitions_add_type(struct definitions *definitions,
					const struct weft_type *type, uint32_t *id)
{
	SCOPED_TEXT encoding = { 0 };
	TRY(stored_type_encode(type, &encoding));
	struct intern_table *encodings = &definitions->encodings;
	uint32_t number = intern_find(encodings, encoding.data, encoding.length);
	if (!number) {
		uint32_t new_id = EV_COUNT + encodings->copies.count;
		if (new_id == MAX_TYPES ||
		    definitions->records.length + encoding.length > ROOM_FOR_OWN_TYPES)
			return error_new(E2BIG,
					 "a trace has no room for more than %d kB of event types",
					 ROOM_FOR_OWN_TYPES >> 10);
		/* Only an earlier lack of memory leaves a type without its encoding. */
		if (definitions->types[new_id])
			return error_no_memory();
		TRY(install(definitions, new_id, &encoding));
		number = intern(encodings, encoding.data, encoding.length);
	}
	*id = EV_COUNT + number - 1;
	return number ? NULL : error_no_memory();
}

struct weft_error *definitions_add_builtin(struct definitions *definitions, uint32_t wanted,
					   const struct weft_label *syscalls,
					   uint32_t syscall_count)
{
	for (uint32_t id = EV_NONE + 1; id < EV_COUNT; id++) {
		struct weft_type type = builtin_types[id];
		if (strcmp(type.facility, builtin_types[wanted].facility) != 0)
			continue;
		struct weft_field fields[MAX_FIELDS];
		for (uint32_t i = 0; i < type.field_count; i++) {
			fields[i] = type.fields[i];
			if (fields[i].kind == WEFT_KIND_ENUM && !fields[i].labels) {
				fields[i].labels = syscalls;
				fields[i].count = syscall_count;
			}
		}
		type.fields = fields;
		SCOPED_TEXT encoding = { 0 };
		TRY(stored_type_encode(&type, &encoding));
		TRY(install(definitions, id, &encoding));
	}
	return NULL;
}

void definitions_require_stacks(struct definitions *definitions, const uint32_t *stacks,
				size_t count)
{
	pthread_mutex_lock(&definitions->lock);
	for (size_t i = 0; i < count; i++)
		stack_table_require(&definitions->stacks, stacks[i]);
	pthread_mutex_unlock(&definitions->lock);
}

void definitions_repeat(struct definitions *definitions)
{
	pthread_mutex_lock(&definitions->lock);
	definitions->records_in_file = 0;
	pthread_mutex_unlock(&definitions->lock);
}

void definitions_new_file(struct definitions *definitions, location_list *unnamed)
{
	pthread_mutex_lock(&definitions->lock);
	definitions->records_in_file = 0;
	stack_table_new_file(&definitions->stacks, unnamed);
	pthread_mutex_unlock(&definitions->lock);
}

/* Gives the kind of the block that the payload is for, or 0 if nothing is due. */
static enum block_kind take_due(struct definitions *definitions, struct text *payload)
{
	const struct text *records = &definitions->records;
	size_t from = definitions->records_in_file;
	payload->length = 0;
	payload->failed |= definitions->stacks.failed;
	if (from == records->length)
		return stack_table_take_due(&definitions->stacks, payload) ? BLOCK_STACKS : 0;
	text_append(payload, records->data + from, records->length - from);
	definitions->records_in_file = records->length;
	return BLOCK_DEFINITIONS;
}

struct weft_error *definitions_write(struct definitions *definitions, struct appender *appender)
{
	SCOPED_TEXT payload = { 0 };
	for (;;) {
		pthread_mutex_lock(&definitions->lock);
		enum block_kind kind = take_due(definitions, &payload);
		pthread_mutex_unlock(&definitions->lock);
		if (!kind)
			return NULL;
		TRY(appender_pack(appender, kind, &payload));
	}
}

struct weft_error *definitions_write_names(struct definitions *definitions, location_list *unnamed,
					   struct appender *appender)
{
	SCOPED_TEXT payload = { 0 };
	for (;;) {
		pthread_mutex_lock(&definitions->lock);
		stack_table_take_named(&definitions->stacks, unnamed, &payload);
		pthread_mutex_unlock(&definitions->lock);
		if (!payload.length && !payload.failed)
			return NULL;
		TRY(appender_pack(appender, BLOCK_STACKS, &payload));
	}
}

void definitions_free(struct definitions *definitions)
{
	for (uint32_t id = 0; id < definitions->type_limit; id++)
		stored_type_free(definitions->types[id]);
	intern_free(&definitions->encodings);
	text_free(&definitions->records);
	stack_table_free(&definitions->stacks);
	pthread_mutex_destroy(&definitions->lock);
}
