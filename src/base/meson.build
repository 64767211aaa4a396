base = declare_dependency(
  include_directories: includes,
  link_with: static_library('base',
    'error.c', 'intern.c', 'json.c', 'map.c', 'must.c', 'output.c', 'text.c', 'units.c', 'vec.c',
    include_directories: includes,
    dependencies: dependency('libxxhash')))
