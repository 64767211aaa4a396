trace = declare_dependency(
  dependencies: base,
  link_with: static_library('trace',
    'vocabulary.c',
    dependencies: [base, threads, dependency('libzstd'), dependency('libxxhash')]))
