#include "shared.h"

void plugin_call(uint64_t number);

__attribute__((constructor)) static void loaded(void)
{
	WEFT_EMIT(place, step, "plugin constructor", 0);
}

void plugin_call(uint64_t number)
{
	WEFT_EMIT(place, step, "plugin", number);
}
