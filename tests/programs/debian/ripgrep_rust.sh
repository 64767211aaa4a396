#!/bin/sh
seq 200000 | split -l 2000
rg --threads 4 --count --glob 'x*' '1.3.5' . | sort | cksum
