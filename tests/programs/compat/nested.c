/* Each tool's annotation inside the last one's. */
#include <adiak.h>
#include <caliper/cali.h>
#include <ergscope.h>
#include <mpi.h>
#include <papi.h>
#include <scorep/SCOREP_User.h>

__attribute__((noinline)) void inner(void) { MPI_Barrier(MPI_COMM_WORLD); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    adiak_namevalue("mesh", adiak_general, NULL, "%d", 64);
    ergscope_begin("ergscope");
    CALI_MARK_BEGIN("caliper");
    SCOREP_USER_REGION_BY_NAME_BEGIN("scorep", SCOREP_USER_REGION_TYPE_COMMON);
    PAPI_hl_region_begin("papi");
    inner();
    PAPI_hl_region_end("papi");
    SCOREP_USER_REGION_BY_NAME_END("scorep");
    CALI_MARK_END("caliper");
    ergscope_end("ergscope");
    return MPI_Finalize();
}
