/* Burns at the bottom of about 24 kB of stack. */
#include "burn.h"

KEEP static void descend(int levels)
{
	char padding[1000];
	__asm__ volatile("" : : "r"(padding) : "memory");
	if (levels)
		descend(levels - 1);
	else
		BURN(0.05);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	(void)argv;
	descend(22 + argc);
	return 0;
}
