/* Rank N calls `work` N + 1 times, and rank 0 sends rank 1 a message. */
#include <mpi.h>
#include <unistd.h>

void work(void) { usleep(5000); }

void exchange(int rank) {
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i <= rank; i++) work();
    exchange(rank);
    MPI_Finalize();
}
