/* Each rank passes a message of its own size to the next; the last rank computes first. */
#include <mpi.h>
#include <time.h>

__attribute__((noinline)) static void compute(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (volatile int turn = 0; turn < 30000000; turn++) {}
}

int main(int argc, char **argv) {
    static char out[4000], in[4000];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1) compute();
    MPI_Sendrecv(out, 1000 * (rank + 1), MPI_CHAR, (rank + 1) % size, 0, in, sizeof in, MPI_CHAR,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
