// Each rank visits a region once more than its number. With an argument, rank 0 prints a report.
#include <caliper/CollectiveOutputChannel.h>
#include <caliper/cali-mpi.h>

int main(int argc, char **argv) {
    int rank;
    cali_mpi_init();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    auto channel = cali::make_collective_output_channel(argc > 1 ? argv[1] : "").first;
    if (channel) channel->start();
    for (int visit = 0; visit <= rank; visit++) CALI_CXX_MARK_SCOPE("work");
    CALI_WRAP_STATEMENT("sync", MPI_Barrier(MPI_COMM_WORLD));
    if (channel) channel->collective_flush(std::cout, MPI_COMM_WORLD);
    MPI_Finalize();
}
