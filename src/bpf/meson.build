libbpf = dependency('libbpf', version: '>= 1.1')

# The kernel's own headers, such as asm/types.h, are in a folder named after the host.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()

bpf_with_dwarf = custom_target('kernel.bpf.debug.o',
  input: 'kernel.bpf.c', output: 'kernel.bpf.debug.o', depfile: 'kernel.bpf.d',
  command: [find_program('clang'), '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding',
    '-Wall', '-Werror', '-D__TARGET_ARCH_' + host_machine.cpu_family(),
    '-I' + meson.project_source_root() / 'src',
    '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
    '-idirafter', '/usr/include' / multiarch,
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

bpf_object = custom_target('kernel.bpf.o', input: bpf_with_dwarf, output: 'kernel.bpf.o',
  command: [find_program('llvm-strip'), '-g', '@INPUT@', '-o', '@OUTPUT@'])

bpf_bytes = custom_target('kernel_object.c', input: bpf_object, output: 'kernel_object.c',
  capture: true, command: [find_program('embed'), 'kernel_object', '@INPUT@'])
