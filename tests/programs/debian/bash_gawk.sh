#!/bin/sh
bash <<'END'
trap 'echo caught' USR1
kill -USR1 $$
paste <(seq 3) <(seq 4 6) | gawk '{ print $1 * $2 | "sort -rn" }'
yes | head -1
echo "${PIPESTATUS[@]}"
END
