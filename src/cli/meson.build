cli_sources = files(
  'check.c',
  'command.c',
  'dump.c',
  'import.c',
  'info.c',
  'reading.c',
  'record.c',
  'recording.c',
  'main.c',
)
cli_dependencies = [importers, record]
