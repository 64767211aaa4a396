/* Opens, and what descriptors mean. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "record/descriptors.h"
#include "record/kernel/kernel.h"

enum {
	KERNEL_MINOR_BITS = 20
};

void deliver_open(struct delivery *delivery)
{
	const struct kernel_open *record = delivery->record;
	struct weft_bytes path = { record->path,
				   strnlen(record->path, delivery->size - sizeof(*record)) };
	deliver_event(delivery, EV_file_open, &(struct ev_file_open){ &path, record->result });
}

static void append_path(struct text *out, const struct kernel_descriptor *record)
{
	const char *parts = record->name;
	size_t size = record->file.name_size;
	/* A file that is in no tree, such as a memfd, has one part. */
	bool lone = !record->file.whole && strnlen(parts, size) + 1 >= size;
	if (!record->file.whole && !lone)
		text_puts(out, "...");
	if (!size)
		text_putc(out, '/');
	while (size--) {
		const char *before = memrchr(parts, '\0', size);
		size_t start = before ? before + 1 - parts : 0;
		if (!lone)
			text_putc(out, '/');
		text_append(out, parts + start, size - start);
		size = start;
	}
}

static void append_endpoint(struct text *out, int family, const uint8_t *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN] = "";
	inet_ntop(family, address, text, sizeof(text));
	text_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

static void append_internet_socket(struct text *out, const struct kernel_socket *socket)
{
	text_puts(out, socket->type == SOCK_STREAM	 ? "tcp:"
		       : socket->protocol == IPPROTO_UDP ? "udp:"
							 : "ip:");
	append_endpoint(out, socket->family, socket->local, socket->local_port);
	if (socket->remote_port) {
		text_puts(out, "->");
		append_endpoint(out, socket->family, socket->remote, ntohs(socket->remote_port));
	}
}

static void append_socket(struct text *out, const struct kernel_descriptor *record)
{
	const struct kernel_file *file = &record->file;
	int family = file->socket.family;
	if (family == AF_INET || family == AF_INET6) {
		append_internet_socket(out, &file->socket);
	} else if (family == AF_UNIX && file->name_size) {
		bool abstract = !record->name[0];
		text_printf(out, "unix:%s%.*s", abstract ? "@" : "", file->name_size - abstract,
			    record->name + abstract);
	} else {
		text_printf(out, "%s:[%" PRIu64 "]",
			    family == AF_UNIX	   ? "unix"
			    : family == AF_NETLINK ? "netlink"
						   : "socket",
			    file->inode);
	}
}

void deliver_descriptor(struct delivery *delivery)
{
	const struct kernel_descriptor *record = delivery->record;
	const struct kernel_file *file = &record->file;
	struct text *name = &delivery->kernel->scratch;
	name->length = 0;
	if (S_ISSOCK(file->mode)) {
		append_socket(name, record);
	} else if (file->file_system == PIPEFS_MAGIC) {
		text_printf(name, "pipe:[%" PRIu64 "]", file->inode);
	} else {
		if (file->file_system == ANON_INODE_FS_MAGIC)
			text_puts(name, "anon_inode:");
		append_path(name, record);
	}

	enum file_kind kind = file->file_system == ANON_INODE_FS_MAGIC
				      ? FILE_OTHER
				      : file_kind_of(file->mode, file->device >> KERNEL_MINOR_BITS);
	deliver_event(delivery, EV_file_descriptor,
		      &(struct ev_file_descriptor){
			      .fd = file->fd,
			      .kind = kind,
			      .inode = file->inode,
			      .name = &(struct weft_bytes){ name->data, name->length },
			      .writable = file->writable != 0 });
}
