#!/bin/sh
# The checker is the server, by another name.
ln -s /usr/bin/redis-check-rdb redis-server
./redis-server --port 0 --unixsocket socket --io-threads 2 --logfile log &
until redis-cli -s socket ping 2>/dev/null; do sleep 0.1; done
redis-benchmark -s socket -t incr -n 3000 -c 5 --threads 2 >/dev/null
redis-cli -s socket get counter:__rand_int__
redis-cli -s socket bgsave
redis-cli -s socket shutdown nosave
wait $!
