/* A program that is built without MPI, looks for one, and uses the library in its argument. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern void mpi_init_(int *) __attribute__((weak));

int main(int argc, char **argv) {
    if (dlerror() || MPI_Init || mpi_init_ || dlsym(RTLD_DEFAULT, "MPI_Initialized") ||
        dlsym(RTLD_DEFAULT, "PMPI_Init"))
        return puts("found an MPI that is not there"), 1;
    if (argc < 2) return 0;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    int (*init)(int *, char ***) = (int (*)(int *, char ***))dlsym(library, "MPI_Init");
    int (*finalize)(void) = (int (*)(void))dlsym(library, "MPI_Finalize");
    int failed = init(NULL, NULL);
    return failed || finalize();
}
