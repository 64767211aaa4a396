/* System calls: which are special, and their events. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "record/kernel/kernel.h"

#define FD CALL_USES_FD

static const uint16_t call_traits[KERNEL_CALL_COUNT] = {
	[SYS_read] = FD,
	[SYS_readv] = FD,
	[SYS_pread64] = FD,
	[SYS_preadv] = FD,
	[SYS_preadv2] = FD,
	[SYS_write] = FD,
	[SYS_writev] = FD,
	[SYS_pwrite64] = FD,
	[SYS_pwritev] = FD,
	[SYS_pwritev2] = FD,
	[SYS_sendfile] = FD,
	[SYS_splice] = FD,
	[SYS_vmsplice] = FD,
	[SYS_tee] = FD,
	[SYS_copy_file_range] = FD,
	[SYS_fsync] = FD,
	[SYS_fdatasync] = FD,
	[SYS_sync_file_range] = FD,
	[SYS_syncfs] = FD,
	[SYS_lseek] = FD,
	[SYS_ioctl] = FD,
	[SYS_fcntl] = FD,
	[SYS_flock] = FD,
	[SYS_fstat] = FD,
	[SYS_ftruncate] = FD,
	[SYS_fallocate] = FD,
	[SYS_fadvise64] = FD,
	[SYS_readahead] = FD,
	[SYS_getdents64] = FD,
	[SYS_epoll_pwait] = FD,
	[SYS_epoll_pwait2] = FD,
	[SYS_io_uring_enter] = FD,
	[SYS_mq_timedsend] = FD,
	[SYS_mq_timedreceive] = FD,
	[SYS_sendto] = FD,
	[SYS_sendmsg] = FD,
	[SYS_sendmmsg] = FD,
	[SYS_recvfrom] = FD,
	[SYS_recvmsg] = FD,
	[SYS_recvmmsg] = FD,
	[SYS_accept] = FD,
	[SYS_accept4] = FD,
	[SYS_shutdown] = FD,
	[SYS_connect] = FD | CALL_CONNECTS,
	[SYS_bind] = FD | CALL_CONNECTS,
	[SYS_listen] = FD | CALL_CONNECTS,
	[SYS_close] = FD | CALL_CLOSES,
	[SYS_close_range] = CALL_CLOSES_MANY,
	[SYS_dup3] = CALL_REPLACES,
	[SYS_openat] = CALL_OPENS_AT,
	[SYS_openat2] = CALL_OPENS_AT,
	[SYS_execve] = CALL_EXECS,
	[SYS_execveat] = CALL_EXECS,
	[SYS_futex] = CALL_FUTEX,
#ifdef SYS_open /* newer architectures have only the calls that replaced these */
	[SYS_open] = CALL_OPENS,
	[SYS_creat] = CALL_OPENS,
	[SYS_dup2] = CALL_REPLACES,
	[SYS_epoll_wait] = FD,
	[SYS_getdents] = FD,
#endif
};

void kernel_fill_call_rules(struct kernel_call_rule *rules)
{
	for (size_t call = 0; call < KERNEL_CALL_COUNT; call++)
		rules[call].traits = call_traits[call];
}

static bool is_futex_wait(const struct ev_syscall_enter *event)
{
	uint32_t command = event->arg1 & FUTEX_CMD_MASK;
	return event->call == SYS_futex &&
	       (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI);
}

void deliver_call_enter(struct delivery *delivery)
{
	const struct kernel_call_enter *record = delivery->record;
	struct recorder *recorder = delivery->kernel->recorder;
	struct ev_syscall_enter event = { record->call, -1, -1, -1 };
	if (delivery->size >= sizeof(*record)) {
		event.arg0 = record->arguments[0];
		event.arg1 = record->arguments[1];
		event.arg2 = record->arguments[2];
	}
	if (is_futex_wait(&event))
		recorder_name_object(recorder, delivery->head.time, delivery->ids.pid,
				     delivery->ids.tid, event.arg0);
	deliver_event(delivery, EV_syscall_enter, &event);
}

void deliver_call_exit(struct delivery *delivery)
{
	const struct kernel_call_exit *record = delivery->record;
	deliver_stack(delivery, sizeof(*record));
	deliver_event(delivery, EV_syscall_exit,
		      &(struct ev_syscall_exit){ record->call, record->result });
}
