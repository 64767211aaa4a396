#!/bin/sh
bin=$STAGE/servers/usr/lib/postgresql/15/bin
mkdir -m 777 cluster
export PGHOST="$PWD/cluster" PGDATA="$PWD/cluster/data" PGUSER=test PGDATABASE=postgres
$UNPRIVILEGED "$bin/initdb" --no-sync -A trust -U test >/dev/null
$UNPRIVILEGED "$bin/postgres" -h '' -k "$PGHOST" -F 2>log &
until /usr/lib/postgresql/15/bin/pg_isready -q; do sleep 0.1; done
"$bin/pgbench" -i -q 2>/dev/null
"$bin/pgbench" -n -c 4 -j 2 -t 100 | grep processed
/usr/lib/postgresql/15/bin/psql -Atc 'SELECT count(*) FROM pgbench_history'
kill -INT $!
wait $!
