#include "probed.h"

PROBED long plugin_work(long n)
{
	return n + 40;
}

__attribute__((constructor)) static void start(void)
{
	KEEP(plugin_work(0));
}
