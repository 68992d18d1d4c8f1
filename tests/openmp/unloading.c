/* A host, and libraries whose destructors do what disturbs a tool that keeps libgomp loaded. */
#include <dlfcn.h>
#include <stdio.h>

#if defined(CLOSER)
static void *handle;
__attribute__((constructor)) static void load(void) { handle = dlopen("libm.so.6", RTLD_NOW); }
__attribute__((destructor)) static void unload(void) { dlclose(handle); }
#elif defined(LATE)
__attribute__((destructor)) static void unload(void) {
#pragma omp parallel num_threads(1)
    puts("late team");
}
#elif defined(ROOM)
char room[ROOM];
__attribute__((destructor)) static void unload(void) { puts("unloaded"); }
#else
int main(int argc, char **argv) {
    dlopen("./missing.so", RTLD_NOW);
#pragma omp parallel num_threads(1)
    puts("team");
    if (!dlerror()) return puts("the loader's error is gone"), 1;
    for (int i = 1; i < argc; i++) dlclose(dlopen(argv[i], RTLD_NOW)), puts(argv[i]);
}
#endif
