// Each rank visits a region once more than its number. With an argument, rank 0 prints a report,
// and rank 2 its own visits.
#include <caliper/CollectiveOutputChannel.h>
#include <caliper/cali-mpi.h>
#include <sstream>

int main(int argc, char **argv) {
    int rank;
    cali_mpi_init();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    auto channel = cali::make_collective_output_channel(argc > 1 ? argv[1] : "").first;
    if (channel) channel->start();
    cali::config_map_t services{{"CALI_SERVICES_ENABLE", "event,aggregate"},
                                {"CALI_CHANNEL_CONFIG_CHECK", "false"}};
    cali_id_t own = channel ? cali::create_channel("own", 0, services) : CALI_INV_ID;
    for (int visit = 0; visit <= rank; visit++) CALI_CXX_MARK_SCOPE("work");
    CALI_WRAP_STATEMENT("sync", MPI_Barrier(MPI_COMM_WORLD));
    if (channel) channel->collective_flush(std::cout, MPI_COMM_WORLD);
    std::ostringstream visits;
    if (channel && rank == 2)
        cali::write_report_for_query(own, "select region,sum#region.count format expand", 0, visits);
    std::cerr << visits.str();
    MPI_Finalize();
}
