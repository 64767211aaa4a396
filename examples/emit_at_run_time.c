/*
 * An event type that is made at run time, as a language binding would make it.
 *
 *	cc emit_at_run_time.c $(pkg-config --cflags --libs weft) -o emit_at_run_time
 *	weft record -- ./emit_at_run_time && weft dump --event 'map.*'
 */
#include <weft/emit.h>

struct __attribute__((packed)) route {
	int64_t mode;
	uint16_t point_count;
	struct __attribute__((packed)) {
		float x, y;
	} points[2];
};

int main(void)
{
	struct weft_emitter *emitter = weft_emitter_new(
		"map, route, (enum(walk, ride), mode), (seq(struct((f32, x), (f32, y))), points)");
	if (weft_emitter_enabled(emitter)) {
		struct route route = { 1, 2, { { 0, 0 }, { 3.5F, 4 } } };
		weft_emitter_write(emitter, &route, sizeof(route));
	}
	weft_emitter_free(emitter);
	return 0;
}
