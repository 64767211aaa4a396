syscall_names = custom_target('syscall_names', output: 'syscall_names.c', capture: true,
  command: [find_program('list-syscalls'), cc.cmd_array()])

record_sources = [bpf_bytes, syscall_names] + files(
  'attach.c', 'caller.c', 'cgroups.c', 'checkup.c', 'control.c', 'control_socket.c',
  'control_status.c', 'descriptors.c', 'destination.c', 'flight.c', 'job.c', 'launch.c',
  'launch_end.c', 'lock_owners.c', 'merge.c', 'options.c', 'peek.c', 'perf_event.c', 'perf_kinds.c',
  'properties.c', 'recorder.c', 'series.c', 'signals.c', 'sources.c', 'stacks.c', 'standing.c',
  'tasks.c', 'triggers.c',
  'guests/clock.c', 'guests/declaration.c', 'guests/declaration_mend.c', 'guests/door.c',
  'guests/emit.c', 'guests/holders.c', 'guests/identity.c', 'guests/lane.c', 'guests/launch.c',
  'guests/libc.c', 'guests/mpi.c', 'guests/newcomers.c', 'guests/source.c', 'guests/stock.c',
  'guests/switch_on.c', 'guests/sync.c', 'guests/tenants.c', 'guests/untraced.c',
  'kernel/buffers.c', 'kernel/call_events.c', 'kernel/calls.c', 'kernel/classes.c',
  'kernel/files.c', 'kernel/hooks.c', 'kernel/load.c', 'kernel/notices.c', 'kernel/records.c',
  'kernel/registers.c', 'kernel/ring.c', 'kernel/source.c', 'kernel/types.c',
  'polling/census.c', 'polling/meter.c', 'polling/poller.c', 'polling/proc.c', 'polling/ptrace.c',
  'polling/trails.c',
  'probes/breakpoints.c', 'probes/budget.c', 'probes/calls.c', 'probes/choose.c',
  'probes/doorbell.c', 'probes/handler.c', 'probes/notices.c', 'probes/place.c', 'probes/uprobes.c',
  'sampler/pacer.c', 'sampler/records.c', 'sampler/ring.c', 'sampler/source.c',
)
if patches_code
  record_sources += files('probes/origins.c', 'probes/patching.c')
else
  record_sources += files('probes/no_patching.c')
endif
record_dependencies = [libbpf, probe, trace, stack, threads]

record = declare_dependency(
  dependencies: record_dependencies,
  link_with: static_library('record', record_sources, dependencies: record_dependencies))
