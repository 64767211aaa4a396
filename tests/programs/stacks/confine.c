/*
 * confine LEVEL COMMAND... at `perf` runs the command with an ordinary user's access to the kernel.
 * At `none`, a seccomp filter also refuses perf_event_open and bpf, as a container's does. At
 * `bpf`, the command keeps its capabilities, and only perf_event_open is refused.
 */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(unsigned first, unsigned second)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
	/* Root keeps its files this way, and with no new privileges exec gives it nothing back. */
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (argc > 2 && strcmp(argv[1], "bpf") == 0) {
		if (refuse(SYS_perf_event_open, SYS_perf_event_open) == 0)
			execvp(argv[2], argv + 2);
	} else if (argc > 2 && syscall(SYS_capset, &header, none) == 0 &&
		   prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		   (strcmp(argv[1], "none") != 0 || refuse(SYS_perf_event_open, SYS_bpf) == 0)) {
		execvp(argv[2], argv + 2);
	}
	perror("confine");
	return 125;
}
