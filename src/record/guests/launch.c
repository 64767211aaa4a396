/* Sets up a command's environment so that it loads the preload and finds the recorder. */
#include <errno.h>
#include <libgen.h>
#include <string.h>

#include "base/text.h"
#include "record/guests/state.h"
#include "record/job.h"
#include "record/procfs.h"
#include "wire/invitation.h"

#define PRELOAD "libweft-preload.so"
#define PRELOAD_SEPARATORS " :"

/* The caller frees the path. */
static struct weft_error *library_path(const char *name, char **path)
{
	/* From the folder of the executable: the build tree, then an installed one. */
	static const char *const folders[] = { "src/guest", WEFT_BIN_TO_LIB "/weft",
					       WEFT_BIN_TO_LIB };

	SCOPED(string) *self = realpath("/proc/self/exe", NULL);
	if (!self)
		return error_from_errno("cannot find %s through /proc/self/exe", name);
	const char *home = dirname(self);
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		SCOPED_TEXT candidate = { 0 };
		text_printf(&candidate, "%s/%s/%s", home, folders[i], name);
		if ((*path = realpath(text_string(&candidate), NULL)))
			return NULL;
	}
	return error_new(ENOENT, "%s is not in %s/%s; install weft again", name, home, folders[1]);
}

/* Ours goes last, so that the user's wrappers see just the calls that the program makes. */
static struct weft_error *add_preload(struct launch *launch, const char *path)
{
	const char *before = launch_getenv(launch, "LD_PRELOAD");
	SCOPED(string) *rest = strdup(before ? before : "");
	if (!rest)
		return error_no_memory();
	SCOPED_TEXT list = { 0 };
	for (char *entry, *at = rest; (entry = strsep(&at, PRELOAD_SEPARATORS));) {
		const char *slash = strrchr(entry, '/');
		/* Under another weft, the command is ours alone. */
		if (*entry && strcmp(slash ? slash + 1 : entry, PRELOAD) != 0)
			text_printf(&list, "%s:", entry);
	}
	text_printf(&list, "%s", path);
	return list.failed ? error_no_memory()
			   : launch_setenv(launch, "LD_PRELOAD", text_string(&list));
}

/* AddressSanitizer refuses to start if any library is loaded before its own. */
static struct weft_error *appease_sanitizer(struct launch *launch)
{
	const char *before = launch_getenv(launch, "ASAN_OPTIONS");
	SCOPED_TEXT options = { 0 };
	text_printf(&options, "%s%sverify_asan_link_order=0", before ? before : "",
		    before ? ":" : "");
	return options.failed ? error_no_memory()
			      : launch_setenv(launch, "ASAN_OPTIONS", text_string(&options));
}

static struct weft_error *invite(const struct guests *guests, struct launch *launch)
{
	uint64_t filters = 0;
	procfs_status(getpid(), "Seccomp_filters", 10, &filters);
	SCOPED_TEXT value = { 0 };
	text_printf(&value, "%s%u", guests_invitation(guests), (unsigned)filters);
	return value.failed ? error_no_memory()
			    : launch_setenv(launch, WIRE_INVITATION_VARIABLE, text_string(&value));
}

static struct weft_error *find_preload(const struct guests *guests, char **path)
{
	if (job_may_use_mpi(recorder_options(guests->recorder))) {
		SCOPED(error) *missing = library_path("mpi/" PRELOAD, path);
		if (missing)
			recorder_note(guests->recorder,
				      "MPI's calls are not recorded: weft was built without "
				      "Open MPI's header (libopenmpi-dev)");
	}
	if (!*path)
		TRY(library_path(PRELOAD, path));
	if (strpbrk(*path, PRELOAD_SEPARATORS))
		return error_new(EINVAL,
				 "the dynamic linker cannot preload %s; install weft under a path "
				 "with no space or colon",
				 *path);
	return NULL;
}

struct weft_error *guest_prepare_launch(const struct guests *guests, struct launch *launch)
{
	TRY(invite(guests, launch));

	SCOPED(string) *path = NULL;
	SCOPED(error) *missing = find_preload(guests, &path);
	if (missing) {
		recorder_note(guests->recorder, "locks are not recorded: %s", missing->message);
		return NULL;
	}
	TRY(add_preload(launch, path));
	return appease_sanitizer(launch);
}
