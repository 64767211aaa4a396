/*
 * Lists the facilities of one or more traces, with their event types and fields.
 *
 *	cc read_types.c $(pkg-config --cflags --libs weft-read) -o read_types
 *	./read_types trace.weft
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <weft/read.h>

static void print_type(const struct weft_type *type)
{
	printf("  %s", weft_type_name(type));
	const struct weft_field *field;
	for (size_t i = 0; (field = weft_type_field(type, i)); i++)
		printf(" %s:%s", weft_field_name(field), weft_kind_name(weft_field_kind(field)));
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct weft_trace *trace;
	struct weft_error *error = weft_trace_open((const char *const *)argv + 1, argc - 1, &trace);
	if (error) {
		fprintf(stderr, "%s\n", weft_error_message(error));
		weft_error_free(error);
		return 1;
	}

	const char *facility;
	uint64_t checksum;
	for (size_t i = 0; (facility = weft_trace_facility(trace, i, &checksum)); i++) {
		printf("%s %016" PRIx64 "\n", facility, checksum);
		const struct weft_type *type;
		for (size_t j = 0; (type = weft_trace_type(trace, j)); j++) {
			if (strcmp(weft_type_facility(type), facility) == 0)
				print_type(type);
		}
	}
	weft_trace_close(trace);
	return 0;
}
