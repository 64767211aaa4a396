#include "base/must.h"

#include <stdarg.h>
#include <stdio.h>

void die_out_of_memory(void)
{
	fputs("weft: out of memory; --from and --to select a shorter part of the trace\n", stderr);
	exit(1);
}

char *must_format(const char *format, ...)
{
	char *string;
	va_list args;
	va_start(args, format);
	must(vasprintf(&string, format, args) >= 0);
	va_end(args);
	return string;
}
