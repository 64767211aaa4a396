/*
 * One step of a request takes most of the time, while a background thread uses even more CPU.
 *
 * Cause: cpu in match_rules
 */
#include "cause.h"

static void parse_request(void)
{
	compute_us(120);
}

static void match_rules(void)
{
	compute_us(FIXED ? 20 : 750);
}

static void write_reply(void)
{
	compute_us(100);
	count_metrics(200);
}

int main(void)
{
	start_decoys(IDLE_POOL | TICKER | BYSTANDER);
	for (int i = 0; i < 400; i++) {
		parse_request();
		match_rules();
		write_reply();
	}
	stop_decoys();
}
