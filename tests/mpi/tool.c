/* Another tool on the profiling interface. It makes calls of its own. */
#include <mpi.h>
#include <stdio.h>

static int bytes;

int MPI_Sendrecv(const void *out, int count, MPI_Datatype type, int to, int tag, void *in, int room,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status) {
    int size;
    PMPI_Type_size(type, &size);
    bytes += count * size;
    return PMPI_Sendrecv(out, count, type, to, tag, in, room, in_type, from, in_tag, comm, status);
}

int MPI_Finalize(void) {
    printf("the tool saw %d bytes\n", bytes);
    PMPI_Barrier(MPI_COMM_WORLD);
    return PMPI_Finalize();
}
