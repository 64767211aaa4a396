#!/bin/sh
gcc -D_GNU_SOURCE -pthread -fuse-ld=mold -Wl,--no-fork "$STAGE/portable.c" -o portable
./portable
