#!/bin/sh
seq 50000 >page
cat >nginx.conf <<END
daemon off;
pid pid;
worker_processes 2;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
	uwsgi_temp_path temp; scgi_temp_path temp;
	server { listen 127.0.0.1:$PORT; root .; aio threads; gzip on; gzip_types *; }
}
END
fetch() { curl -sf --noproxy '*' --compressed "http://127.0.0.1:$PORT/$1"; }
"$STAGE/servers/usr/sbin/nginx" -p "$PWD" -e log -c nginx.conf &
until fetch page >/dev/null; do sleep 0.1; done
fetch 'page?[1-20]' | cksum
kill -HUP $!
fetch page | cksum
kill -QUIT $!
wait $!
