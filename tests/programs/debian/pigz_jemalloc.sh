#!/bin/sh
export LD_PRELOAD="libjemalloc.so.2 $LD_PRELOAD" MALLOC_CONF=background_thread:true
seq 200000 | pigz -n -p 4 -b 32 | tee packed | cksum
pigz -d <packed | cksum
