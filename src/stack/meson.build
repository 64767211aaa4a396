stack_libraries = [
  threads,
  dependency('libdw'),
  dependency('libelf'),
  dependency('libxxhash'),
  dependency('zlib'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
if host_machine.cpu_family() == 'x86_64'
  stack_libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
endif

stack_sources = files(
  'debug_info.c', 'display_name.c', 'elf_file.c', 'machine.c', 'maps.c', 'members.c', 'module.c',
  'namer.c', 'names.c', 'rules.c', 'space.c', 'symbol_list.c', 'symbols.c', 'trail.c', 'unwind.c',
  'viewpoint.c',
)
foreach name : ['loops', 'prologue']
  stack_sources += files('@0@_@1@.c'.format(name, host_machine.cpu_family()))
endforeach

stack = declare_dependency(
  dependencies: [base, stack_libraries],
  link_with: static_library('stack', stack_sources,
    dependencies: [base, stack_libraries]))
