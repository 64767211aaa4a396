exporters = declare_dependency(
  dependencies: sql,
  link_with: static_library('export',
    'csv.c', 'export.c', 'folded.c', 'paje.c', 'pprof.c', 'roster.c', 'weights.c',
    'ctf/ctf.c', 'ctf/folder.c', 'ctf/lttng.c', 'ctf/types.c',
    'perfetto/packet.c', 'perfetto/perfetto.c', 'perfetto/samples.c', 'perfetto/sched.c',
    'perfetto/tracks.c',
    dependencies: [sql, dependency('zlib')]))
