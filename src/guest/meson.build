# Code that runs inside traced processes. It needs libc alone, and is never built with a sanitizer,
# whose runtime those processes lack.
guest_args = ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE']
# Threads keep pointers to this code, so it is never unloaded. Binding at load time keeps the
# dynamic linker's large frames off small stacks.
guest_link_args = ['-fno-sanitize=all', '-Wl,-z,nodelete', '-Wl,-z,now']

# Function probes call the runtime with the program's vector registers live.
guest_runtime = static_library('guest-runtime',
  'connect.c', 'enrol.c', 'lane.c', 'snapshot.c',
  c_args: guest_args + ['-mgeneral-regs-only'],
  include_directories: includes,
  pic: true)

preload_sources = []

# In the build tree the libraries lie in src/guest/, and once installed in lib/ and lib/weft/.
preload = shared_library('weft-preload', preload_sources,
  c_args: guest_args + ['-fexceptions'],
  link_args: guest_link_args,
  link_whole: guest_runtime,
  dependencies: threads,
  include_directories: includes,
  install: true,
  install_dir: get_option('libdir') / 'weft')
