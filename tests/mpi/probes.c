/* A program that is built without MPI, looks for one, and uses the library in its argument. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern void mpi_init_(int *) __attribute__((weak));

/* Makes room in the loader's list, while a second namespace upsets its count of what went. */
static void load_and_unload(int count, char **paths) {
    void *libraries[count];
    for (int i = 0; i < count; i++) libraries[i] = dlopen(paths[i], RTLD_NOW);
    dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW);
    for (int i = 0; i < count; i++) dlclose(libraries[i]);
}

int main(int argc, char **argv) {
    if (dlerror() || MPI_Init || mpi_init_ || dlsym(RTLD_DEFAULT, "MPI_Initialized") ||
        dlsym(RTLD_DEFAULT, "PMPI_Init"))
        return puts("found an MPI that is not there"), 1;
    if (argc < 2) return 0;
    if (argc > 2) load_and_unload(argc - 2, argv + 2);
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    int (*init)(int *, char ***) = (int (*)(int *, char ***))dlsym(library, "MPI_Init");
    int (*finalize)(void) = (int (*)(void))dlsym(library, "MPI_Finalize");
    int failed = init(NULL, NULL);
    return failed || finalize();
}
