/* Prints the nanoseconds of two counter reads, of a one-way message between two ranks, of an
   MPI_Allreduce, and of a call that waits for nobody. Each is the best of many short batches. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 200, BATCHES = 500 };

static int rank;
static double out, in;

static inline uint64_t counter(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static void two_reads(void) {
    static volatile uint64_t sink;
    sink = counter();
    sink = counter();
}

static void ping_pong(void) {
    if (rank == 0) MPI_Send(&out, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void allreduce(void) { MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void with_itself(void) {
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&out, 1, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static inline double best_ns(void (*round)(void)) {
    double best = 1e99;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_ns();
        for (int i = 0; i < ROUNDS; i++) round();
        double took = now_ns() - start;
        if (took < best) best = took;
    }
    return best / ROUNDS;
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double reads = best_ns(two_reads), alone = best_ns(with_itself) / 3;
    double message = size == 2 ? best_ns(ping_pong) / 2 : 0, reduction = best_ns(allreduce);
    if (rank == 0) printf("figures %.2f %.2f %.2f %.2f\n", reads, message, reduction, alone);
    return MPI_Finalize();
}
