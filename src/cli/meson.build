cli_sources = files(
  'analysis.c', 'browser.c', 'call_tree.c', 'check.c', 'command.c', 'copying.c', 'ctl.c', 'cut.c',
  'deepen.c', 'diff.c', 'doctor.c', 'dump.c', 'export.c', 'flight_options.c', 'import.c', 'info.c',
  'merge.c', 'metric.c', 'open_mpi.c', 'probe_list.c', 'progress.c', 'reading.c', 'record.c',
  'recording.c', 'report.c', 'report_text.c', 'shares.c', 'sql.c', 'targets.c', 'top.c',
  'top_screen.c', 'top_view.c', 'view.c', 'why.c',
)
cli_dependencies = [diagnose, exporters, importers, record, view, dependency('ncursesw')]

cli = declare_dependency(
  dependencies: cli_dependencies,
  link_with: static_library('cli', cli_sources, dependencies: cli_dependencies))
