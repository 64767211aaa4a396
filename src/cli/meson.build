cli_sources = files(
  'analysis.c',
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
  'report.c',
  'report_text.c',
  'why.c',
  'main.c',
  'merge.c',
)
cli_dependencies = [diagnose, importers, record]
