# What the reader needs is apart, since libweft-read is made of it.
reader_sources = files(
  'context.c', 'packed.c', 'schema.c', 'stored_type.c', 'vocabulary.c',
  'read/catalog.c', 'read/cursor.c', 'read/decoder.c', 'read/file.c', 'read/merge.c',
  'read/scan.c', 'read/selection.c', 'read/stack_store.c', 'read/trace.c',
)
writer_sources = files(
  'write/appender.c', 'write/definitions.c', 'write/encoder.c', 'write/queue.c',
  'write/segments.c', 'write/stack_table.c', 'write/writer.c',
)
trace_needs = [base, threads, dependency('libzstd'), dependency('libxxhash')]

trace = declare_dependency(
  dependencies: base,
  link_with: static_library('trace', reader_sources, writer_sources, 'show.c',
    dependencies: trace_needs))
