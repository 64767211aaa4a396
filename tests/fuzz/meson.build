executable('fuzz',
  'arena.c', 'commands.c', 'events.c', 'fuzz.c', 'import.c', 'languages.c', 'trace.c',
  link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=monotonic_now'],
  dependencies: cli,
  build_by_default: false)
