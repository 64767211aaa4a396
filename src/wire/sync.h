/* What the wrappers of the thread library share with the recorder, and with each other. */
#pragma once

#include <stdint.h>

/* The recorder may change these at any time. */
struct wire_controls {
	_Atomic uint8_t sync_level;
};

struct wire_thread_sync {
	_Atomic uint64_t uncontended;
};

struct wire_waiters {
	_Atomic uint32_t counts[1 << 14];
};
