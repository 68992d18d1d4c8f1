/* Plants waits. A loaded machine stretches them, so rank 0 prints how long each rank waited
   by their own readings of the wall clock. */
#include "scenario.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 6 };
static int late_ms = 50, arrived;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* First it waits for so many ranks to say that they have arrived. */
static void work(const char *region, int ms, int awaited) {
    ergscope_begin(region);
    while (awaited--) CHECK(read(arrived, &(char){0}, 1) == 1);
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000L}, NULL);
    ergscope_end(region);
}

/* In each round `late` works longer, and then all ranks call `meet`. */
static void plant(int late, void (*meet)(void)) {
    double arrivals[ROUNDS], all[8][ROUNDS], waited[8] = {0};
    mkfifo("arrived", 0600);
    CHECK((arrived = open("arrived", O_RDWR)) >= 0);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Barrier(WORLD);
        work("solve", 2, 0);
        if (rank == late) work("assemble", late_ms, size - 1);
        else CHECK(write(arrived, "", 1) == 1);
        ergscope_begin("exchange");
        arrivals[round] = now();
        meet();
        ergscope_end("exchange");
    }
    MPI_Gather(arrivals, ROUNDS, MPI_DOUBLE, all, ROUNDS, MPI_DOUBLE, 0, WORLD);
    if (rank != 0) return;
    for (int round = 0; round < ROUNDS; round++) {
        double last = 0;
        for (int other = 0; other < size; other++)
            if (all[other][round] > last) last = all[other][round];
        for (int other = 0; other < size; other++) waited[other] += last - all[other][round];
    }
    for (int other = 0; other < size; other++) printf("%.9f\n", waited[other]);
}

static void blocking(void) {
    if (rank == 1) MPI_Send(out, 1, MPI_INT, 0, 5, WORLD);
    if (rank == 0) MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void both_ways(void) {
    MPI_Request requests[2];
    MPI_Isend(out, 16, MPI_INT, next, 5, WORLD, &requests[0]);
    MPI_Irecv(in, 16, MPI_INT, previous, 5, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void synchronous(void) {
    if (rank == 0) MPI_Ssend(out, 1, MPI_INT, 1, 5, WORLD);
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE);
}

static void sum(void) { MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD); }

static void late_sender(void) { plant(1, blocking); }
/* Open MPI can hang by itself in MPI_Waitall on a message that is too long. */
#ifdef OPEN_MPI
enum { WAYS_TO_WAIT = 1 };
#else
enum { WAYS_TO_WAIT = 2 };
#endif

/* Receives that end oddly must not shift the matches after them. */
static void after_mishaps(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Irecv(in, 1, MPI_INT, 1, 5, WORLD, &request), MPI_Cancel(&request), MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    for (int all = 0; all < WAYS_TO_WAIT; all++) {
        if (rank == 1) MPI_Send(out, 2, MPI_INT, 0, 5, WORLD);
        if (rank != 0) continue;
        MPI_Recv_init(in, 1, MPI_INT, 1, 5, WORLD, &request), MPI_Start(&request);
        all ? MPI_Waitall(1, &request, &(MPI_Status){0}) : MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    late_sender();
}
static void late_neighbour(void) { plant(1, both_ways); }
static void late_receiver(void) { plant(1, synchronous); }
static void collective(void) { plant(3, sum); }
static void unannotated(void) {
    ergscope_end("main");
    if (rank == 1) nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
    blocking();
    ergscope_begin("main");
}
static void on_nodes(void) { late_ms = 300, collective(); }

int main(int argc, char **argv) {
    const struct scenario scenarios[] = {
        SCENARIO(late_sender), SCENARIO(late_neighbour), SCENARIO(late_receiver),
        SCENARIO(collective), SCENARIO(on_nodes), SCENARIO(unannotated), SCENARIO(after_mishaps),
    };
    return run_scenario(scenarios, argc, argv);
}
