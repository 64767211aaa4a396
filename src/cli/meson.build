cli_sources = files(
  'command.c',
  'main.c',
)
cli_dependencies = [record]
