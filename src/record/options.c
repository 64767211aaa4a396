#include "record/options.h"

const char *const sync_level_names[] = { "off", "waits", "all", NULL };
const char *const sync_group_names[] = { "mutex",   "rwlock",	 "spinlock", "condition",
					 "barrier", "semaphore", "thread",   NULL };
