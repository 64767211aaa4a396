/* main > outer > (inlined) middle > inner, which prints the lines that the frames should have. */
#include <stdio.h>

#include "burn.h"

static int lines[3];

KEEP static void inner(double seconds)
{
	BURN((lines[0] = __LINE__, seconds));
}

static inline __attribute__((always_inline)) void middle(void)
{
	lines[1] = __LINE__, inner(0.05);
	NO_TAIL_CALL();
}

KEEP void outer(void)
{
	lines[2] = __LINE__, middle();
}

int main(void)
{
	outer();
	printf("%d %d %d\n", lines[0], lines[1], lines[2]);
	return 0;
}
