#!/bin/sh
musl-gcc -pthread -D_GNU_SOURCE "$STAGE/portable.c" -o portable
./portable
