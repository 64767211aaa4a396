/* The names of this architecture's system calls, as the C library's headers had them. */
#pragma once

#include "trace/schema.h"

/* By rising number. */
extern const struct weft_label syscall_names[];
extern const uint32_t syscall_name_count;
