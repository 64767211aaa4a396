/* USDT markers, one of which is passed only while its semaphore says that somebody listens. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): the header asks for it */
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;
__attribute__((section(".probes"))) volatile unsigned short shop_close_semaphore;

int main(int argc, char **argv)
{
	for (int i = 1; i < argc && shop_order_semaphore; i++)
		DTRACE_PROBE3(shop, order, -i, argv[i], 42);
	DTRACE_PROBE(shop, close);
	return 0;
}
