/* Warms up until a line comes in, and then handles requests until its input closes. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "probed.h"

#define WORK(steps)                       \
	for (int i = 0; i < (steps); i++) \
	KEEP(i)

PROBED void warm_up(void)
{
	WORK(4000000);
}

PROBED void scan(void)
{
	WORK(400000);
}

PROBED void parse(void)
{
	scan();
	scan();
	WORK(600000);
}

PROBED void trifle(void)
{
	WORK(10);
}

PROBED void handle(void)
{
	parse();
	trifle();
	WORK(4000000);
}

static int has_input(void)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0);
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	while (!has_input())
		warm_up();
	getchar();
	while (!has_input())
		handle();
	handle();
	return 0;
}
