#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/must.h"

enum {
	/* A browser that was not running yet keeps its launcher for as long as it runs. */
	PATIENCE_MS = 1000,
	POLL_MS = 10,
};

static const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

/* $BROWSER is a list of commands with colons between, where %s may stand for the page. */
static char *shell_command(const char *browser)
{
	SCOPED(string) *first = must(strndup(browser, strcspn(browser, ":")));
	char *place = strstr(first, "%s");
	if (!place)
		return must_format("exec %s \"$1\"", first);
	*place = '\0';
	return must_format("exec %s\"$1\"%s", first, place + 2);
}

/* In a session of its own, so that closing the terminal leaves it open. Gives an errno value. */
static int launch(const char *command, const char *path, pid_t *child)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	must(!posix_spawn_file_actions_init(&files) && !posix_spawnattr_init(&attributes));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		must(!posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0));
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	const char *arguments[] = { "sh", "-c", command, "sh", path, NULL };
	int failure =
		posix_spawn(child, "/bin/sh", &files, &attributes, (char **)arguments, environ);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

struct weft_error *browser_open(const char *path)
{
	const char *browser = setting("BROWSER");
	if (!browser && geteuid() == 0 && setting("SUDO_UID"))
		return error_new(EPERM, "a browser should not run under sudo");
	if (!browser && !setting("DISPLAY") && !setting("WAYLAND_DISPLAY"))
		return error_new(ENOENT, "there is no display here, and BROWSER is not set");
	browser = browser ? browser : "xdg-open";

	SCOPED(string) *whole_path = realpath(path, NULL);
	if (!whole_path)
		return error_from_errno("cannot find %s", path);
	SCOPED(string) *command = shell_command(browser);
	pid_t child;
	if ((errno = launch(command, whole_path, &child)))
		return error_from_errno("cannot run %s", browser);
	int status = 0;
	for (int waited = 0; waited < PATIENCE_MS && !waitpid(child, &status, WNOHANG);
	     waited += POLL_MS)
		usleep(POLL_MS * 1000);
	return status ? error_new(ENOEXEC, "'%s' failed", browser) : NULL;
}
