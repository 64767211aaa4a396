cli_sources = files(
  'check.c',
  'command.c',
  'copying.c',
  'cut.c',
  'dump.c',
  'import.c',
  'info.c',
  'reading.c',
  'record.c',
  'recording.c',
  'main.c',
  'merge.c',
)
cli_dependencies = [importers, record]
