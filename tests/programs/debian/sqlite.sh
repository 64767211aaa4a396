#!/bin/sh
sqlite3 test.db <<'END'
PRAGMA journal_mode = WAL;
PRAGMA threads = 2;
CREATE TABLE t AS SELECT value AS id, value * 7919 % 1000 AS bin FROM generate_series(1, 5000);
CREATE INDEX by_bin ON t(bin);
SELECT count(DISTINCT bin), sum(id) FROM t;
PRAGMA integrity_check;
END
