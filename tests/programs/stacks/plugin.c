/* A library whose one function is named by -DNAME. */
#include "burn.h"

KEEP static void NAME(void)
{
	BURN(0.08);
}

void run(void)
{
	NAME();
	NO_TAIL_CALL();
}
