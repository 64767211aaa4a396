/* Forks eight children, one after another. All of them then do nothing for a while. */
#include <unistd.h>

int main(void)
{
	for (int i = 0; i < 8 && fork() > 0; i++)
		usleep(23000);
	sleep(30);
	return 0;
}
