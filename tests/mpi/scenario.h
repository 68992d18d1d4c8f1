/* Runs the scenario that the first argument names, between MPI_Init and MPI_Finalize. */
#include <ergscope.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define SCENARIO(name) {#name, name}

struct scenario {
    const char *name;
    void (*run)(void);
};

static int rank, size, next, previous;
static int out[4096], in[4096];

static void fail(int line, const char *condition) {
    fprintf(stderr, "rank %d, line %d: %s\n", rank, line, condition);
    exit(1);
}

static int run_scenario(const struct scenario *scenarios, int argc, char **argv) {
    while (strcmp(scenarios->name, argv[1]) != 0) scenarios++;
    int level = strncmp(argv[1], "threads", 7) == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    ergscope_begin("main");
    MPI_Init_thread(&argc, &argv, level, &provided);
    CHECK(provided >= level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int i = 0; i < 4096; i++) out[i] = rank, in[i] = -1;
    scenarios->run();
    MPI_Finalize();
    ergscope_end("main");
    return 0;
}
