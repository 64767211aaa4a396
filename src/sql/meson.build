sql = declare_dependency(
  dependencies: diagnose,
  link_with: static_library('sql',
    'database.c', 'events.c', 'report.c', 'results.c', 'source.c', 'stacks.c', 'timeline.c',
    dependencies: [diagnose, dependency('sqlite3')]))
