sql_sources = files(
  'database.c', 'events.c', 'report.c', 'results.c', 'source.c', 'stacks.c', 'timeline.c',
)

sql = declare_dependency(
  dependencies: diagnose,
  link_with: static_library('sql', sql_sources,
    dependencies: [diagnose, dependency('sqlite3')]))
