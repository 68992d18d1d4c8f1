/* Regions whose order by name, by time and by first visit all differ. */
#include <caliper/cali.h>
#include <stdlib.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "../burn.h"

static KEEP void burn(double seconds) { FOR_CPU_MS(1e3 * seconds) SPIN(100000); }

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
