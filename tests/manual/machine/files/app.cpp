// The reader's program with Caliper's annotations.
#include <caliper/cali.h>
#include <mpi.h>

#include <cstdlib>

int main() {
    bool is_mpi = std::getenv("OMPI_COMM_WORLD_SIZE");
    if (is_mpi) MPI_Init(nullptr, nullptr);
    CALI_MARK_BEGIN("solve");
    for (int i = 0; i < 20; i++) {
        CALI_CXX_MARK_SCOPE("step");
        if (is_mpi) MPI_Barrier(MPI_COMM_WORLD);
    }
    CALI_MARK_END("solve");
    if (is_mpi) MPI_Finalize();
}
