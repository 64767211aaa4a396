/*
 * Each frame gets a new buffer so large that malloc takes it from the kernel and gives it back, so
 * every page faults again.
 *
 * Cause: memory in draw_frame
 */
#include <sys/prctl.h>

#include "cause.h"

enum {
	FRAME_BYTES = 40 << 20,
	PAGE_BYTES = 4096
};

static void draw_frame(void)
{
	static volatile char *pixels;
	if (!pixels)
		pixels = malloc(FRAME_BYTES);
	check(pixels);
	for (size_t at = 0; at < FRAME_BYTES; at += PAGE_BYTES)
		pixels[at] = 1;
	if (!FIXED) {
		free((void *)pixels);
		pixels = NULL;
	}
}

static void move_sprites(void)
{
	compute_us(4000);
}

int main(void)
{
	/* Huge pages would hide the cause on some machines and not on others. */
	check(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
	start_decoys(IDLE_POOL | TICKER);
	for (int frame = 0; frame < 9; frame++) {
		move_sprites();
		draw_frame();
	}
	stop_decoys();
}
