#!/bin/sh
bash-static -c 'for i in {1..2000}; do echo $((i * i)); done | sort -rn | cksum'
