#!/bin/sh
seq 500000 | xz -1 -T3 --block-size=256K | tee packed | cksum
xz -d -T3 <packed | cksum
