/* What the PAPI test programs share. */
#include <papi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(condition) \
    do { if (!(condition)) fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), exit(1); } while (0)
#define OK(call) CHECK((call) == PAPI_OK)

/* Causes exactly so many page faults. */
static inline void touch(long pages) {
    long bytes = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, pages * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * bytes, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) memory[page * bytes] = 1;
}

/* The library's own first calls fault too. */
static inline int is_about(long long faults, long planted) { return planted <= faults && faults < planted + 100; }
