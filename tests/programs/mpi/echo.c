/* echo PORT serves one client; echo PORT ADDRESS is that client. No MPI: only TCP ties the two. */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	REQUESTS = 200,
	SIZE = 100,
};

/* On IPv6, so that it knows its client by another form of the address. */
static void serve(int port)
{
	struct sockaddr_in6 own = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	int door = socket(AF_INET6, SOCK_STREAM, 0);
	if (bind(door, (struct sockaddr *)&own, sizeof(own)) || listen(door, 1))
		err(1, "listen");
	int client = accept(door, NULL, NULL);
	char bytes[SIZE / 2];
	for (int half = 0; recv(client, bytes, sizeof(bytes), MSG_WAITALL) > 0; half = !half) {
		if (half)
			send(client, "", 1, 0);
	}
}

static void ask(int port, const char *address)
{
	struct sockaddr_in server = { AF_INET, htons(port), { inet_addr(address) }, { 0 } };
	int fd;
	while (fd = socket(AF_INET, SOCK_STREAM, 0),
	       connect(fd, (struct sockaddr *)&server, sizeof(server))) {
		close(fd);
		usleep(10000);
	}
	char bytes[SIZE] = "";
	for (int i = 0; i < REQUESTS; i++) {
		if (write(fd, bytes, SIZE) != SIZE || read(fd, bytes, 1) != 1)
			err(1, "request");
	}
}

int main(int argc, char **argv)
{
	alarm(50);
	if (argc == 2)
		serve(strtol(argv[1], NULL, 10));
	else
		ask(strtol(argv[1], NULL, 10), argv[2]);
	return 0;
}
