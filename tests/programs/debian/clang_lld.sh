#!/bin/sh
clang -O2 -D_GNU_SOURCE -pthread -fuse-ld=lld -Wl,--threads=4 "$STAGE/portable.c" -o portable
cksum portable
