#!/bin/sh
export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z
git init -q -b main one
seq 20000 | split -l 500 - one/part
git -C one add .
git -C one -c user.name=test -c user.email=test@example.org commit -q -m first
git clone -q --no-local one two
git -C two grep --threads 3 -c 777
git -C two log --format=%H
