/* Regions whose order by name, by time and by first visit all differ. */
#include <caliper/cali.h>
#include <stdlib.h>
#include <time.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

__attribute__((noinline)) static void burn(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    double end = now.tv_sec + now.tv_nsec / 1e9 + seconds;
    do {
        for (volatile int spin = 0; spin < 100000; spin++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec + now.tv_nsec / 1e9 < end);
}

int main(int argc, char **argv) {
    int rank = 0;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    cali_set_global_string_byname("case", "big, \"odd\"");
    CALI_MARK_BEGIN("main");
    CALI_MARK_PHASE_BEGIN("setup");
    CALI_MARK_PHASE_END("setup");
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int step = 0; step < 6; step++) {
        CALI_MARK_ITERATION_BEGIN(loop, step);
        CALI_MARK_BEGIN("solve");
        burn(argc > 1 ? atof(argv[1]) : 0.002);
        for (int piece = 0; piece <= rank; piece++) {
            CALI_MARK_BEGIN("pack");
            CALI_MARK_END("pack");
        }
        CALI_MARK_END("solve");
#ifdef WITH_MPI
        MPI_Barrier(MPI_COMM_WORLD);
#endif
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
    CALI_MARK_BEGIN("dump");
    CALI_MARK_END("dump");
    CALI_MARK_END("main");
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
