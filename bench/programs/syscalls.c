/* Usage: syscalls loop|pingpong|mixed COUNT. Prints the nanoseconds that one round takes. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long rounds;
static int there[2];
static int back[2];

static long check(long result)
{
	if (result < 0)
		err(EXIT_FAILURE, "a call failed");
	return result;
}

static void loop(void)
{
	for (long i = 0; i < rounds; i++)
		syscall(SYS_getppid);
}

static void *answer(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		char ball;
		check(read(there[0], &ball, 1));
		check(write(back[1], &ball, 1));
	}
	return unused;
}

/* Both threads keep to one CPU. Left free, they run several times faster or slower by chance. */
static void ping_pong(void)
{
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(check(sched_getcpu()), &here);
	check(sched_setaffinity(0, sizeof(here), &here));
	check(pipe(there));
	check(pipe(back));
	pthread_t partner;
	pthread_create(&partner, NULL, answer, NULL);
	for (long i = 0; i < rounds; i++) {
		char ball = 0;
		check(write(there[1], &ball, 1));
		check(read(back[0], &ball, 1));
	}
	pthread_join(partner, NULL);
}

/* Each round opens, writes and reads a file, and sends itself a datagram. */
static void mixed(void)
{
	struct sockaddr_in self = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(self);
	int udp = check(socket(AF_INET, SOCK_DGRAM, 0));
	check(bind(udp, (struct sockaddr *)&self, size));
	check(getsockname(udp, (struct sockaddr *)&self, &size));
	check(connect(udp, (struct sockaddr *)&self, size));

	static char page[4096];
	for (long i = 0; i < rounds; i++) {
		int file = check(open("mixed.data", O_RDWR | O_CREAT, 0600));
		check(write(file, page, sizeof(page)));
		check(lseek(file, 0, SEEK_SET));
		check(read(file, page, sizeof(page)));
		check(close(file));
		check(send(udp, page, 512, 0));
		check(recv(udp, page, sizeof(page), 0));
	}
}

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "usage: syscalls loop|pingpong|mixed COUNT");
	rounds = strtol(argv[2], NULL, 10);
	double start = now();
	if (strcmp(argv[1], "loop") == 0)
		loop();
	else if (strcmp(argv[1], "pingpong") == 0)
		ping_pong();
	else
		mixed();
	printf("%.1f\n", (now() - start) / rounds);
	return 0;
}
