#include "trace/vocabulary.h"

#define FIELD(field, field_kind, text, ...) \
	{ .name = #field, .description = (text), .kind = WEFT_KIND_##field_kind, __VA_ARGS__ },
#define ENUM(name, enumeration, text)                                    \
	FIELD(name, ENUM, text, .count = COUNT_OF(enumeration##_labels), \
	      .labels = enumeration##_labels)
#define SYSCALL(name) FIELD(name, ENUM, "which call", )
#define BOOL(name, text) FIELD(name, BOOL, text, )
#define I32(name, text) FIELD(name, I32, text, )
#define I64(name, text) FIELD(name, I64, text, )
#define U32(name, text) FIELD(name, U32, text, )
#define U64(name, text) FIELD(name, U64, text, )
#define HEX(name, text) FIELD(name, U64, text, .display = WEFT_DISPLAY_HEX)
#define F64(name, text) FIELD(name, F64, text, )
#define STACK(name, text) FIELD(name, STACK, text, )
#define STRING(name, text) FIELD(name, STRING, text, )
#define BYTES(name, text) FIELD(name, BYTES, text, )

#define LABEL(symbol, text) { symbol, text },
#define ENUMERATION(name, rows) static const struct weft_label name##_labels[] = { rows };
#define EVENT(group, event, text, rows) \
	static const struct weft_field group##_##event##_fields[] = { rows };
#include "trace/vocabulary.def"
#undef ENUMERATION
#undef EVENT

#define ENUMERATION(name, rows)
#define EVENT(group, event, text, rows)                            \
	[EV_##group##_##event] = {                                 \
		.facility = #group,                                \
		.name = #event,                                    \
		.description = (text),                             \
		.field_count = COUNT_OF(group##_##event##_fields), \
		.fields = group##_##event##_fields,                \
		.builtin = EV_##group##_##event,                   \
	},
const struct weft_type builtin_types[EV_COUNT] = {
#include "trace/vocabulary.def"
};
