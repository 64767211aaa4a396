#!/bin/sh
bash-static <<'END'
for i in {1..2000}; do echo $((i * i)); done | sort -rn | cksum
END
