/* Lives for about a millisecond. */
#include "burn.h"

KEEP static void blink(void)
{
	BURN(0.001);
}

int main(void)
{
	blink();
	return 0;
}
