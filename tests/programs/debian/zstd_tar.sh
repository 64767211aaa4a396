#!/bin/sh
mkdir in out
seq 500000 | split -l 20000 - in/
tar -c -I 'zstd -T3 -B512K' -f packed in
tar -x -I zstd -f packed -C out
diff -r in out/in && echo same
