/* The reader's program. It uses MPI and ergscope where the compiler finds their headers, and with
 * -DCUDA or -DROCM a mock GPU. */
#if defined(CUDA)
#include "mock.h"
#elif defined(ROCM)
#include "hip.h"
#endif
#include <stdlib.h>

#if __has_include(<mpi.h>)
#include <mpi.h>
#endif
#if __has_include(<ergscope.h>)
#include <ergscope.h>
#define IN(region) for (int once = (ergscope_begin(region), 1); once; once = (ergscope_end(region), 0))
#else
#define IN(region)
#endif
#ifndef STEPS
#define STEPS 20
#endif

__attribute__((noinline)) double relax(double value) {
    for (volatile int i = 0; i < 500000; i++) value = value / 2 + 1;
    return value;
}

#ifdef CUDA
static void nothing(void **arguments) { (void)arguments; }
#endif

static void multiply(void) {
#if defined(CUDA)
    static const struct kernel gemm = {"gemm", 200000, nothing, NULL};
    cuLaunchKernelEx(&(struct configuration){{8, 1, 1, 64, 1, 1, 0}, NULL, NULL, 0}, &gemm, NULL, NULL);
    cuCtxSynchronize();
#elif defined(ROCM)
    hipMalloc(GPU_A, 64);
    hipLaunchKernel(GPU_A, 1, load("gemm"), 2000);
#endif
}

int main(void) {
    double value = 0;
#ifdef MPI_VERSION
    /* The tests' srun gives MPI nothing to start from. */
    int is_mpi = getenv("OMPI_COMM_WORLD_SIZE") != NULL;
    if (is_mpi) MPI_Init(NULL, NULL);
#endif
    IN("solve") for (int i = 0; i < STEPS; i++) IN("step") {
        value = relax(value);
        multiply();
#ifdef MPI_VERSION
        if (is_mpi) MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
#endif
    }
#ifdef MPI_VERSION
    if (is_mpi) MPI_Finalize();
#endif
    return value < 0;
}
