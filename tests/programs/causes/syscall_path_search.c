/*
 * Every use of a template searches the same folders for it again.
 *
 * Cause: syscall in find_template
 */
#include <sys/stat.h>

#include "cause.h"

static void find_template(void)
{
	static const char *const places[] = {
		"./themes/custom/page.html",	 "./themes/default/page.html",
		"./plugins/templates/page.html", "./templates/page.html",
		"/etc/site/templates/page.html", "/usr/local/share/site/page.html",
		"/usr/share/site/page.html",	 "/usr/lib/../share/../lib/../share/page.html",
	};
	struct stat status;
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++)
		check(stat(places[i], &status) != 0);
}

static void fill_template(void)
{
	compute_us(1);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER);
	for (int page = 0; page < 45000; page++) {
		if (!FIXED || page == 0)
			find_template();
		fill_template();
	}
	stop_decoys();
}
