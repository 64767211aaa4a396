#!/bin/sh
export LD_PRELOAD="$LD_PRELOAD libtcmalloc_minimal.so.4"
seq 600000 >numbers
sort --parallel=4 -r numbers | cksum
