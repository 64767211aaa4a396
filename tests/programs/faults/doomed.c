/*
 * Preloaded into weft, this kills it at write number DIE_AT to a program's memory. The command that
 * weft starts does not inherit it, and a process that weft forks is spared.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long left;
static pid_t victim;

__attribute__((constructor)) static void begin(void)
{
	const char *setting = getenv("DIE_AT");
	left = setting ? strtol(setting, NULL, 10) : 0;
	victim = getpid();
	unsetenv("LD_PRELOAD");
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
	/* No file of weft's own is as long as an address is high. */
	if (offset > 1L << 40 && getpid() == victim && --left == 0)
		kill(victim, SIGKILL);
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
