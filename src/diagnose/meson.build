diagnose_sources = files(
  'blame.c', 'bystanders.c', 'caveats.c', 'classify.c', 'compare.c', 'deadlock.c', 'deep.c',
  'describe.c', 'describe_hang.c', 'describe_ranks.c', 'describe_waits.c', 'describe_work.c',
  'diagnosis.c', 'explain.c', 'hang.c', 'holders.c', 'inversions.c', 'json.c', 'metric.c',
  'names.c', 'path.c', 'phrases.c', 'place.c', 'predict.c', 'profile.c', 'queueing.c', 'search.c',
  'spawning.c', 'spinning.c', 'stragglers.c', 'stuck.c', 'stuck_ranks.c', 'table.c',
  'tables_locks.c', 'tables_probes.c', 'tables_ranks.c', 'tables_tasks.c', 'tables_work.c',
  'ties.c',
)

diagnose = declare_dependency(
  dependencies: model,
  link_with: static_library('diagnose', diagnose_sources,
    dependencies: model))
