#include "trace/schema.h"

const char *field_label(const struct weft_field *field, int64_t value)
{
	if (field->kind != WEFT_KIND_ENUM)
		return NULL;
	/* Most enums count up from 0. */
	if ((uint64_t)value < field->count && field->labels[value].value == value)
		return field->labels[value].name;
	for (uint32_t i = 0; i < field->count; i++) {
		if (field->labels[i].value == value)
			return field->labels[i].name;
	}
	return NULL;
}

const char *kind_name(enum weft_kind kind)
{
	static const char *const names[] = {
		[WEFT_KIND_U8] = "u8",	       [WEFT_KIND_U16] = "u16",
		[WEFT_KIND_U32] = "u32",       [WEFT_KIND_U64] = "u64",
		[WEFT_KIND_I8] = "i8",	       [WEFT_KIND_I16] = "i16",
		[WEFT_KIND_I32] = "i32",       [WEFT_KIND_I64] = "i64",
		[WEFT_KIND_F32] = "f32",       [WEFT_KIND_F64] = "f64",
		[WEFT_KIND_BOOL] = "bool",     [WEFT_KIND_ENUM] = "enum",
		[WEFT_KIND_STRING] = "string", [WEFT_KIND_BYTES] = "bytes",
		[WEFT_KIND_ARRAY] = "array",   [WEFT_KIND_SEQUENCE] = "sequence",
		[WEFT_KIND_STRUCT] = "struct", [WEFT_KIND_STACK] = "stack",
	};
	return names[kind];
}
