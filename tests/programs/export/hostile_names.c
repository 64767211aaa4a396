/*
 * Gives a name that a careless output would obey to a thread, a function, a source file, a file, a
 * lock, a span and a counter, and makes each of them matter to the diagnosis.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>
#include <weft/emit.h>

#define HOSTILE "=\033[2J\"',;\xff\n\xe2\x80\xae</script>"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken;

static void *hold(void *unused) __asm__("\"=\033[2J',;\xff</script>hold\"");

#line 1 "=\033[2J\"',;\xff.c"
static __attribute__((noinline)) void *hold(void *unused)
{
	pthread_setname_np(pthread_self(), "=\033[2J\"',;\xff\n");
	WEFT_SPAN(HOSTILE);
	pthread_mutex_lock(&lock);
	sem_post(&taken);
	int fd = open("=\033[2J\"',;\xff\n", O_WRONLY | O_CREAT, 0600);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		WEFT_COUNTER(HOSTILE, write(fd, "", 1) + fdatasync(fd));
	pthread_mutex_unlock(&lock);
	return unused;
}

int main(void)
{
	WEFT_NAME(&lock, HOSTILE);
	WEFT_PHASE(HOSTILE);
	sem_init(&taken, 0, 0);
	pthread_t thread;
	pthread_create(&thread, NULL, hold, NULL);
	sem_wait(&taken);
	pthread_mutex_lock(&lock);
	return pthread_join(thread, NULL);
}
