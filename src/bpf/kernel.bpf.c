/*
 * weft's programs in the kernel, one header a subject, built into one object that the recorder
 * carries. They sit on raw tracepoints, and drop the events of other processes at once.
 */
#include "bpf/calls.h"
#include "bpf/classes.h"
#include "bpf/interrupts.h"
#include "bpf/lifecycle.h"
#include "bpf/queries.h"
#include "bpf/scheduler.h"

/* The kernel lends its tracing helpers only to programs that may be used under the GPL. */
char terms[] SEC("license") = "Dual MIT/GPL";
