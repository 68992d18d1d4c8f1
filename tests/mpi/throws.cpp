// An error handler that throws through MPI, as Boost.MPI's users and the old C++ bindings have.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

static void handler(MPI_Comm *, int *code, ...) { throw *code; }

int main(int argc, char **argv) {
    MPI_Errhandler errors;
    int caught = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(handler, &errors);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, errors);
    for (int attempt = 0; attempt < 3; attempt++) {
        try {
            MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_OTHER);
        } catch (int) {
            caught++;
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return caught != 3;
}
