#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#include "record/kernel/kernel.h"
#include "record/procfs.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
/* Of the programs in src/bpf/classes.h. */
#define FURTHER_PREFIX "class_"

/* Made by src/bpf/meson.build. */
extern const unsigned char kernel_object[];
extern const unsigned long kernel_object_size;

enum {
	RING_BUDGET = 48 << 20, /* for all CPUs together */
	LARGEST_RING = 16 << 20,
	SMALLEST_RING = 256 << 10,
	LARGEST_PIECE_SHIFT = 21, /* Linux 5.15 limits an element to 4 MB */
	MOST_THREADS = 1 << 16,
};

static struct bpf_map *find_map(const struct kernel *kernel, const char *name)
{
	return bpf_object__find_map_by_name(kernel->object, name);
}

static bool is_online(uint32_t cpu)
{
	/* A CPU that cannot be taken offline has no such file. */
	SCOPED_TEXT state = { 0 };
	return !procfs_read(&state, "/sys/devices/system/cpu/cpu%u/online", cpu) ||
	       text_string(&state)[0] != '0';
}

static size_t piece_stride(const struct kernel_settings *settings)
{
	return ((size_t)1 << settings->piece_shift) + KERNEL_MOST_RECORD;
}

static uint32_t pieces_in_ring(const struct kernel_settings *settings)
{
	return settings->ring_size >> settings->piece_shift;
}

static struct weft_error *map_in(struct kernel *kernel, size_t slot, const char *name,
				 int protection)
{
	const struct bpf_map *map = find_map(kernel, name);
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
	void *address = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);
	if (address == MAP_FAILED)
		return error_from_errno("cannot map the kernel's buffers");
	/* Forking the command is quicker without them. */
	madvise(address, size, MADV_DONTFORK);
	kernel->mappings[slot] = (struct mapped){ address, size };
	return NULL;
}

/* A CPU that is offline gets no ring. Should it come back, its events are counted as lost. */
static struct weft_error *share_rings(struct kernel *kernel)
{
	TRY(map_in(kernel, 0, ".data.control", PROT_READ | PROT_WRITE));
	TRY(map_in(kernel, 1, "cpus", PROT_READ | PROT_WRITE));
	TRY(map_in(kernel, 2, "pieces", PROT_READ));
	kernel->control = kernel->mappings[0].address;
	struct kernel_cpu *cpus = kernel->mappings[1].address;
	const char *pieces = kernel->mappings[2].address;

	const struct kernel_settings *settings = &kernel->settings;
	uint32_t piece_count = bpf_map__max_entries(find_map(kernel, "pieces"));
	uint32_t piece = 0;
	for (uint32_t cpu = 0; cpu < kernel->mappings[1].size / sizeof(*cpus); cpu++) {
		struct kernel_ring ring = { .stream.deliver = kernel_ring_deliver,
					    .kernel = kernel,
					    .shared = &cpus[cpu],
					    .pieces = pieces + piece * piece_stride(settings),
					    .cpu = cpu };
		if (!vec_push(&kernel->rings, ring))
			return error_no_memory();
		if (piece == piece_count || !is_online(cpu))
			continue;
		cpus[cpu].capacity = settings->ring_size;
		cpus[cpu].first_piece = piece;
		piece += pieces_in_ring(settings);
	}
	return NULL;
}

/* From Linux 6.1 a tracing program may allocate, which saves setting up a full table at the start.
 */
static bool allocates_safely(void)
{
	struct utsname machine;
	return uname(&machine) == 0 && strverscmp(machine.release, "6.1") >= 0;
}

static bool is_further(const char *program)
{
	return strncmp(program, FURTHER_PREFIX, strlen(FURTHER_PREFIX)) == 0;
}

/* Opens the object, set to load the programs of the further classes, or the others. */
static struct bpf_object *open_object(const struct kernel *kernel, bool further)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "weft");
	struct bpf_object *object =
		bpf_object__open_mem(kernel_object, kernel_object_size, &options);
	if (!object)
		return NULL;
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		const char *name = bpf_program__name(program);
		bool unneeded = strcmp(name, "adopt_targets") == 0 &&
				recorder_options(kernel->recorder)->command;
		bpf_program__set_autoload(program, is_further(name) == further && !unneeded);
	}
	return object;
}

/* 0, or a negative errno value. */
static int load_with_rings(struct kernel *kernel, uint32_t ring_size)
{
	struct kernel_settings *settings = &kernel->settings;
	settings->ring_size = ring_size;
	settings->piece_shift = MIN(__builtin_ctz(ring_size), LARGEST_PIECE_SHIFT);

	bpf_object__close(kernel->object);
	kernel->object = open_object(kernel, false);
	if (!kernel->object)
		return -errno;
	struct bpf_map *pieces = find_map(kernel, "pieces");
	bpf_map__set_value_size(pieces, piece_stride(settings));
	bpf_map__set_max_entries(pieces, get_nprocs() * pieces_in_ring(settings));
	bpf_map__set_max_entries(find_map(kernel, "cpus"), libbpf_num_possible_cpus());
	bpf_map__set_max_entries(find_map(kernel, "threads"), MOST_THREADS);
	if (allocates_safely())
		bpf_map__set_map_flags(find_map(kernel, "threads"), BPF_F_NO_PREALLOC);
	bpf_map__set_initial_value(find_map(kernel, ".rodata.settings"), settings,
				   sizeof(*settings));
	return bpf_object__load(kernel->object);
}

/* A second copy of the object, which works on the maps of the first. */
static int load_further(struct kernel *kernel)
{
	struct bpf_object *object = open_object(kernel, true);
	if (!object)
		return -errno;
	int result = 0;
	struct bpf_map *original = NULL;
	struct bpf_map *map;
	bpf_object__for_each_map(map, object) {
		original = bpf_object__next_map(kernel->object, original);
		result = result ?: bpf_map__reuse_fd(map, bpf_map__fd(original));
	}
	result = result ?: bpf_object__load(object);
	if (result)
		bpf_object__close(object);
	else
		kernel->further = object;
	return result;
}

int kernel_program(struct kernel *kernel, const char *name)
{
	if (is_further(name) && !kernel->further && !kernel->further_failure)
		kernel->further_failure = load_further(kernel);
	struct bpf_object *object = is_further(name) ? kernel->further : kernel->object;
	return object ? bpf_program__fd(bpf_object__find_program_by_name(object, name))
		      : kernel->further_failure;
}

static struct weft_error *explain_refusal(int code)
{
	if (code == EPERM && geteuid() != 0)
		return error_new(code, "BPF needs root; run weft with sudo, or give it CAP_BPF and "
				       "CAP_PERFMON");
	if (code == EPERM || code == ENOSYS)
		return error_new(code,
				 "BPF is refused here; a container needs CAP_BPF, CAP_PERFMON "
				 "and a seccomp profile that allows bpf()");
	if (access(BTF_PATH, R_OK))
		return error_new(ENOENT, "the kernel has no " BTF_PATH
					 "; use one built with CONFIG_DEBUG_INFO_BTF");
	return error_new(
		code,
		"the kernel refused weft's BPF programs (%s); they need Linux 5.15, or 5.18 "
		"on aarch64; WEFT_BPF_LOG=1 shows why",
		strerror(code));
}

static int ring_doorbell(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

struct weft_error *kernel_load(struct kernel *kernel)
{
	if (!getenv("WEFT_BPF_LOG"))
		libbpf_set_print(NULL);
	const struct record_options *options = recorder_options(kernel->recorder);
	struct timespec jiffy = { 0 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy);
	kernel->settings = (struct kernel_settings){ .stack_size = options->stack_size,
						     .filtering = options->filter.parts != 0,
						     .jiffy = jiffy.tv_nsec };
	if (getrandom(&kernel->settings.salt, sizeof(kernel->settings.salt), 0) < 0)
		return error_from_errno("cannot get random numbers");

	uint32_t ring_size = LARGEST_RING;
	while (ring_size > SMALLEST_RING && (uint64_t)ring_size * get_nprocs() > RING_BUDGET)
		ring_size /= 2;
	int result = load_with_rings(kernel, ring_size);
	while (result == -ENOMEM && (ring_size /= 4) >= SMALLEST_RING)
		result = load_with_rings(kernel, ring_size);
	if (result)
		return explain_refusal(-result);
	TRY(share_rings(kernel));
	kernel_fill_call_rules(kernel->control->calls);

	LIBBPF_OPTS(bpf_test_run_opts, run);
	if (bpf_prog_test_run_opts(kernel_program(kernel, "meet_recorder"), &run))
		return explain_refusal(errno);
	kernel->doorbell = ring_buffer__new(bpf_map__fd(find_map(kernel, "doorbell")),
					    ring_doorbell, NULL, NULL);
	if (!kernel->doorbell)
		return error_from_errno("cannot map the kernel's buffers");
	return recorder_watch(kernel->recorder, ring_buffer__epoll_fd(kernel->doorbell));
}

struct weft_error *kernel_iterate(struct kernel *kernel, const char *program, struct text *out)
{
	SCOPED_FD link = bpf_link_create(kernel_program(kernel, program), 0, BPF_TRACE_ITER, NULL);
	SCOPED_FD iterator = link < 0 ? link : bpf_iter_create(link);
	while (iterator >= 0 && text_reserve(out, BUFSIZ)) {
		ssize_t got = read(iterator, out->data + out->length, BUFSIZ);
		if (got == 0)
			return NULL;
		if (got < 0 && errno != EAGAIN)
			break;
		out->length += MAX(got, 0);
	}
	return error_from_errno("cannot list the kernel's tasks");
}

static uint64_t skipped_runs_in(const struct bpf_object *object)
{
	uint64_t total = 0;
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		/* Brackets write no event, and stay balanced when one handler interrupts another.
		 */
		if (bpf_program__autoload(program) &&
		    !strstr(bpf_program__name(program), "on_handler") &&
		    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0)
			total += info.recursion_misses;
	}
	return total;
}

uint64_t kernel_skipped_runs(const struct kernel *kernel)
{
	return skipped_runs_in(kernel->object) +
	       (kernel->further ? skipped_runs_in(kernel->further) : 0);
}

void kernel_unload(struct kernel *kernel)
{
	for (size_t i = 0; i < COUNT_OF(kernel->mappings); i++) {
		if (kernel->mappings[i].address)
			munmap(kernel->mappings[i].address, kernel->mappings[i].size);
	}
	ring_buffer__free(kernel->doorbell);
	bpf_object__close(kernel->further);
	bpf_object__close(kernel->object);
	vec_free(&kernel->rings);
}
