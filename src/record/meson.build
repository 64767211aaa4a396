syscall_names = custom_target('syscall_names', output: 'syscall_names.c', capture: true,
  command: [find_program('list-syscalls'), cc.cmd_array()])

record_sources = [syscall_names] + files(
  'caller.c',
  'declaration.c',
  'declaration_mend.c',
  'guest_clock.c',
  'guest_door.c',
  'guest_emit.c',
  'guest_lane.c',
  'guest_launch.c',
  'guest_source.c',
  'guest_tenants.c',
  'launch.c',
  'launch_end.c',
  'merge.c',
  'output.c',
  'perf_event.c',
  'perf_ring.c',
  'procfs.c',
  'properties.c',
  'recorder.c',
  'sampler.c',
  'sampler_records.c',
  'signals.c',
  'sources.c',
  'stacks.c',
  'standing.c',
  'switch_on.c',
  'tasks.c',
)
record_dependencies = [trace, stack, threads]

record = declare_dependency(
  dependencies: record_dependencies,
  link_with: static_library('record', record_sources, dependencies: record_dependencies))
