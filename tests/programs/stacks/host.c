/* Loads, runs and unloads each library in turn, and prints where each was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*run)(void) = library ? dlsym(library, "run") : NULL;
		if (!run)
			return 1;
		run();
		dlclose(library);
		printf("%p\n", run);
	}
	return 0;
}
