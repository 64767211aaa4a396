/* The classes of kernel events that a user chooses from, and the way to change them while
 * recording. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "wire/kernel.h"

#define KERNEL_DEFAULT_CLASSES (KERNEL_CLASS(SCHED) | KERNEL_CLASS(SYSCALL))
#define KERNEL_ALL_CLASSES ((1U << KERNEL_CLASS_COUNT) - 1)

struct recorder;

extern const char *const kernel_class_names[KERNEL_CLASS_COUNT];

/*
 * Reads "off", or a list of classes, "default" and "all", as in "default,memory:bare". `bare` gets
 * those whose arguments are to be left out.
 */
struct weft_error *kernel_classes_parse(const char *list, uint32_t *classes, uint32_t *bare);
void kernel_classes_format(struct text *out, uint32_t classes, uint32_t bare);

/* Records these classes from now on, and says so in a weft.source event. */
struct weft_error *kernel_classes_change(struct recorder *recorder, uint32_t classes,
					 uint32_t bare);
