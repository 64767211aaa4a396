/* Makes system calls through libc, in the ways that programs do. */
#include "scenario.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int ends[2];

static NAMED void write_file(void)
{
	CHECK(open("missing", O_RDONLY) == -1 && errno == ENOENT);
	int fd = open("first", O_WRONLY | O_CREAT, 0640);
	errno = EDOM;
	CHECK(write(fd, "12345", 5) == 5 && errno == EDOM);
	CHECK(fsync(fd) == 0 && flock(fd, LOCK_EX) == 0 &&
	      lseek(fd, 1L << 40, SEEK_SET) == 1L << 40);
	CHECK(read(fd, &fd, 1) == -1 && errno == EBADF && close(fd) == 0);
	CHECK(poll(NULL, 0, 1) == 0);
	CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ 0, -1 }, NULL) == EINVAL);
	static int word;
	CHECK(syscall(SYS_futex, &word, FUTEX_WAIT, 1, NULL) == -1 && errno == EAGAIN);
}

/* Every file gets the same number. */
static void reuse_descriptor(void)
{
	for (const char *name = "ab"; *name; name++) {
		FILE *stream = fopen((char[]){ *name, 0 }, "w");
		CHECK(stream && fprintf(stream, "%*s", *name, "") > 0 && fclose(stream) == 0);
	}
	DIR *folder = opendir(".");
	CHECK(folder && fsync(dirfd(folder)) == 0 && closedir(folder) == 0);
	FILE *stream = fopen("a", "r");
	CHECK(stream && fgetc(stream) == ' ');
	int fd = fileno(stream), other = open("c", O_WRONLY | O_CREAT, 0600);
	CHECK(dup2(other, fd) == fd && write(fd, "c", 1) == 1);
}

static NAMED void read_line(void)
{
	char line[8];
	FILE *stream = fdopen(ends[0], "r");
	CHECK(stream && fgets(line, sizeof(line), stream));
}

static NAMED void *fork_writer(void *unused)
{
	pid_t child = fork();
	if (!child) {
		nap(100);
		_exit(write(ends[1], "hi\n", 3) != 3);
	}
	printf("%d %d\n", gettid(), child);
	read_line();
	reap(child);
	return unused;
}

static void wait_for_child(void)
{
	CHECK(pipe(ends) == 0);
	join(spawn(fork_writer, NULL));
}

static void hang_in_read(void)
{
	CHECK(pipe(ends) == 0);
	read_line();
}

static void talk_on_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
	CHECK(getsockname(listener, (void *)&address, &size) == 0);
	CHECK(connect(client, (void *)&address, size) == 0 && send(client, "x", 1, 0) == 1);
	CHECK(recv(accept(listener, NULL, NULL), &size, 1, 0) == 1);
	printf("%d\n", ntohs(address.sin_port));
}

static NAMED void compute_then_yield(void)
{
	struct timespec used;
	do
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	while (used.tv_nsec < 50000000);
	sched_yield();
}

SCENARIOS(SCENARIO(write_file), SCENARIO(reuse_descriptor), SCENARIO(wait_for_child),
	  SCENARIO(hang_in_read), SCENARIO(talk_on_loopback), SCENARIO(compute_then_yield))
