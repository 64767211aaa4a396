#!/bin/sh
for name in a b c d; do
	echo "int $name(void) { return __LINE__; }" >$name.c
done
printf 'portable: a.o b.o c.o d.o portable.o\n' >Makefile
make -s -j4 VPATH="$STAGE" CFLAGS="-O2 -D_GNU_SOURCE" LDFLAGS=-pthread
cksum portable
./portable
