/* Events that a program and its plugin both use. */
#pragma once

#include <weft/emit.h>

WEFT_EVENT(place, step, (str, where), (u64, number));
WEFT_EVENT(place, tick, (u64, number), (u64, inverse));
