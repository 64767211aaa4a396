/* A scenario for each kernel class that is off by default. Each prints what it did as JSON. */
#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/time.h>
#include <time.h>

#include "scenario.h"

enum {
	ROUNDS = 20,
	PAGES = 300,
	FD = 100, /* a number that nothing else uses */
};

static void ignore(int signal)
{
	(void)signal;
}

static void touch_pages(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	madvise(pages, PAGES * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < PAGES; i++)
		pages[i * page] = 1;
	munmap(pages, PAGES * page);
	printf("{\"start\": %lu, \"pages\": %d, \"page\": %ld}\n", (unsigned long)pages, PAGES,
	       page);
}

static void leave(int signal)
{
	(void)signal;
	_exit(EXIT_SUCCESS);
}

static void trap(void)
{
	volatile char *forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	printf("{\"address\": %lu}\n", (unsigned long)forbidden);
	signal(SIGSEGV, leave);
	*forbidden = 1;
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal)
{
	(void)signal;
	alarms = alarms + 1;
}

/* Each alarm takes an interrupt. Those that find this thread running are its own. */
static void interrupts(void)
{
	signal(SIGPROF, count_alarm);
	CHECK(setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL));
	while (alarms < ROUNDS)
		continue;
	printf("{\"ticks\": %d}\n", ROUNDS);
}

static void processes(void)
{
	signal(SIGUSR1, ignore);
	for (int i = 0; i < ROUNDS; i++)
		raise(SIGUSR1);
	int child = CHECK(fork());
	if (!child)
		pause();
	kill(child, SIGKILL);
	CHECK(waitpid(child, NULL, 0));
	/* The kernel frees a task a grace period after it is reaped. */
	usleep(400000);
	printf("{\"main\": %d, \"child\": %d, \"signals\": %d}\n", getpid(), child, ROUNDS);
}

static void files(void)
{
	char secret[] = "top-secret-contents";
	CHECK(dup2(open("data", O_CREAT | O_RDWR, 0600), FD));
	for (int i = 0; i < ROUNDS; i++)
		CHECK(write(FD, secret, 19));
	CHECK(lseek(FD, 5, SEEK_SET));
	for (int i = 0; i < ROUNDS; i++)
		CHECK(read(FD, secret, 7));
	CHECK(ioctl(FD, FIONREAD, &(int){ 0 }));

	CHECK(dup2(FD, FD + 1));
	CHECK(poll((struct pollfd[]){ { FD, POLLIN, 0 }, { -1, 0, 0 }, { FD + 1, POLLIN, 0 } }, 3,
		   250));
	fd_set readable;
	FD_ZERO(&readable);
	FD_SET(FD + 1, &readable);
	CHECK(select(FD + 2, &readable, NULL, NULL, &(struct timeval){ 2, 500 }));
	CHECK(dup2(epoll_create1(0), FD + 2));
	CHECK(epoll_wait(FD + 2, &(struct epoll_event){ 0 }, 1, 0));
	CHECK(close(FD));
	printf("{\"rounds\": %d, \"ioctl\": %d}\n", ROUNDS, FIONREAD);
}

static void storage(void)
{
	static _Alignas(4096) char block[4096];
	int fd = open("blocks", O_CREAT | O_RDWR | O_DIRECT, 0600);
	if (fd < 0) {
		puts("{\"blocks\": 0}");
		return;
	}
	for (int i = 0; i < ROUNDS; i++)
		CHECK(write(fd, block, sizeof(block)));
	CHECK(fsync(fd));
	for (int i = 0; i < ROUNDS; i++)
		CHECK(pread(fd, block, sizeof(block), i * sizeof(block)));
	printf("{\"blocks\": %d}\n", ROUNDS);
}

/* Needs a swap area. */
static void swapping(void)
{
	long page = sysconf(_SC_PAGESIZE);
	volatile char *pages = mmap(NULL, ROUNDS * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	/* A page that is still in another CPU's batch would be passed over. */
	cpu_set_t first = { { 1 } };
	CHECK(sched_setaffinity(0, sizeof(first), &first));
	for (long i = 0; i < ROUNDS; i++)
		pages[i * page] = 1;
	CHECK(madvise((void *)pages, ROUNDS * page, MADV_PAGEOUT));
	printf("{\"start\": %lu, \"pages\": %d}\n", (unsigned long)pages, ROUNDS);
}

static void write_back(void)
{
	int fd = CHECK(open("page", O_CREAT | O_WRONLY, 0600));
	for (int i = 0; i < ROUNDS; i++) {
		CHECK(pwrite(fd, "x", 1, 0));
		CHECK(fdatasync(fd));
	}
	printf("{\"syncs\": %d}\n", ROUNDS);
}

static void timers(void)
{
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ { 7, 0 }, { 100, 5 } }, NULL));
	for (int i = 0; i < ROUNDS; i++)
		usleep(3000);
	printf("{\"sleeps\": %d}\n", ROUNDS);
}

static void datagrams(void)
{
	struct sockaddr_in self = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = CHECK(socket(AF_INET, SOCK_DGRAM, 0));
	CHECK(bind(fd, (struct sockaddr *)&self, sizeof(self)));
	CHECK(getsockname(fd, (struct sockaddr *)&self, &(socklen_t){ sizeof(self) }));
	CHECK(connect(fd, (struct sockaddr *)&self, sizeof(self)));
	char data[500] = "";
	for (int i = 0; i < ROUNDS; i++) {
		CHECK(i % 2 ? send(fd, data, 321, 0) : write(fd, data, 321));
		CHECK(i % 2 ? read(fd, data, sizeof(data)) : recv(fd, data, sizeof(data), 0));
	}
	printf("{\"fd\": %d, \"datagrams\": %d}\n", fd, ROUNDS);
}

static void system_v(void)
{
	int queue = CHECK(msgget(IPC_PRIVATE, 0600));
	int semaphores = CHECK(semget(IPC_PRIVATE, 1, 0640));
	int segment = CHECK(shmget(IPC_PRIVATE, 4096, 0644));
	for (int i = 0; i < ROUNDS; i++)
		CHECK(msgsnd(queue, &(long){ 1 }, 0, 0));
	CHECK(msgctl(queue, IPC_RMID, NULL));
	CHECK(semctl(semaphores, 0, IPC_RMID));
	CHECK(shmctl(segment, IPC_RMID, NULL));
	printf("{\"queue\": %d, \"semaphores\": %d, \"segment\": %d, \"messages\": %d}\n", queue,
	       semaphores, segment, ROUNDS);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "pages", touch_pages },     { "trap", trap },
		{ "interrupts", interrupts }, { "processes", processes },
		{ "files", files },	      { "storage", storage },
		{ "timers", timers },	      { "datagrams", datagrams },
		{ "system_v", system_v },     { "swapping", swapping },
		{ "write_back", write_back }, { 0 },
	};
	return run_scenario(scenarios, argc, argv);
}
