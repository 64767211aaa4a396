/* For each line of input, emits more than a recorder handles in one round, and then two events. */
#include <stdio.h>
#include <weft/emit.h>

WEFT_EVENT(filler, event, (i32, number));
WEFT_EVENT(live, red, (i32, round));
WEFT_EVENT(live, blue, (i32, round));

int main(void)
{
	char line[16];
	for (int round = 0; fgets(line, sizeof(line), stdin); round++) {
		/* The first round only shows that the program has started. */
		for (int i = 0; round == 1 && i < 5000000; i++)
			WEFT_EMIT(filler, event, i);
		if (round > 0) {
			WEFT_EMIT(live, red, round);
			WEFT_EMIT(live, blue, round);
		}
		printf("%d\n", round);
		fflush(stdout);
	}
	return 0;
}
