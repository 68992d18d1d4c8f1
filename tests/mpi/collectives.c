/* Collectives, communicators, windows and files on 3 ranks. The bytes are in collectives.rs. */
#include "scenario.h"

/* What MPI does not read on this rank. */
#define UNUSED ((int *)8)

static const int counts[] = {1, 2, 3}, places[] = {0, 16, 32};

static void collectives(void) {
    const int is_root = rank == 1, own[] = {rank + 1, rank + 1, rank + 1};
    MPI_Datatype at_root = is_root ? MPI_INT : MPI_DATATYPE_NULL;
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, mine[] = {types[rank], types[rank], types[rank]};
    MPI_Request request;
    MPI_Barrier(WORLD);
    MPI_Bcast(in, 10, MPI_INT, 1, WORLD);
    MPI_Reduce(is_root ? MPI_IN_PLACE : out, in, 5, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Allreduce(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    CHECK(in[1] == 3);
    MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Gather(is_root ? MPI_IN_PLACE : out, is_root ? 99 : 2, is_root ? MPI_DATATYPE_NULL : MPI_INT,
               in, 2, at_root, 1, WORLD);
    MPI_Gatherv(out, rank + 1, MPI_INT, in, is_root ? counts : UNUSED, places, at_root, 1, WORLD);
    MPI_Scatter(out, 4, at_root, in, 4, MPI_INT, 1, WORLD);
    MPI_Scatterv(out, is_root ? counts : UNUSED, places, at_root, is_root ? MPI_IN_PLACE : in,
                 is_root ? 99 : rank + 1, MPI_INT, 1, WORLD);
    MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, WORLD);
    MPI_Alltoallw(out, counts, places, types, in, own, places, mine, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Iallreduce(out, in, 7, MPI_INT, MPI_MAX, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Comm line, graph;
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, line);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, counts, 1, &next, counts, MPI_INFO_NULL, 0, &graph);
    MPI_Neighbor_alltoallv(out, counts + 1, places, MPI_INT, in, counts + 1, places, MPI_INT, graph);
}

/* Several have the same members, and handles are used again. */
static void communicators(void) {
    MPI_Comm made[8], half, inter;
    MPI_Group world, two;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &half);
    MPI_Barrier(half);
    MPI_Comm_free(&half);
    MPI_Comm_dup(WORLD, &made[0]);
    MPI_Comm_idup(WORLD, &made[1], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(made[0], rank == 0 ? MPI_UNDEFINED : 0, 0, &made[2]);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){2, 0}, &two);
    made[3] = made[4] = MPI_COMM_NULL;
    for (int i = 3; i <= 4 && rank != 1; i++) MPI_Comm_create_group(WORLD, two, 0, &made[i]);
    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0 ? 1 : 0, 99, &inter);
    MPI_Intercomm_merge(inter, rank == 0, &made[5]);
    MPI_Comm_dup(inter, &made[6]);
    made[7] = MPI_COMM_SELF;
    for (int i = 0; i < 8; i++)
        if (made[i] != MPI_COMM_NULL) MPI_Barrier(made[i]);
    if (rank == 0) MPI_Send(out, 3, MPI_INT, 1, 0, inter);
    if (rank == 2) MPI_Recv(in, 3, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);
    MPI_Bcast(in, 5, MPI_INT, (int[]){1, MPI_PROC_NULL, MPI_ROOT}[rank], inter);
}

static void windows(void) {
    MPI_Comm backwards;
    MPI_Win window;
    int *base;
    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    MPI_Win_allocate(1024, sizeof(int), MPI_INFO_NULL, backwards, &base, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Put(out, 10, MPI_INT, 0, 0, 10, MPI_INT, window);
        MPI_Put(out, 10, MPI_INT, MPI_PROC_NULL, 0, 10, MPI_INT, window);
        MPI_Get(in, 6, MPI_INT, 1, 0, 6, MPI_INT, window);
        MPI_Accumulate(out, 3, MPI_INT, 0, 20, 3, MPI_INT, MPI_SUM, window);
        MPI_Get_accumulate(NULL, 0, MPI_INT, in + 10, 2, MPI_INT, 0, 30, 2, MPI_INT, MPI_NO_OP, window);
        MPI_Fetch_and_op(out, in + 20, MPI_INT, 0, 40, MPI_NO_OP, window);
        MPI_Fetch_and_op(out, in + 21, MPI_INT, 0, 41, MPI_SUM, window);
    }
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void files(void) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 400 * rank, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    ergscope_begin("later");
    MPI_File_iwrite_at(file, 1200 + 40 * rank, out, 10, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    ergscope_end("later");
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
    MPI_File_read_at(file, 1300, in, 100, MPI_INT, MPI_STATUS_IGNORE); /* only 20 bytes are left */
    CHECK(in[4] == 2);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    const struct scenario scenarios[] = {SCENARIO(collectives), SCENARIO(communicators),
                                         SCENARIO(windows), SCENARIO(files)};
    return run_scenario(scenarios, argc, argv);
}
