/* Keeps a function whole and its calls real, without changing how it is compiled. */
#pragma once

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif

#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")
