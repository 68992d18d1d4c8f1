// Kernels that can wait for someone else, and two that cannot, as real code for three encodings.
//
//   for sm in 75 90 120; do nvcc -O2 -arch=sm_$sm -cubin waits.cu -o waits_sm$sm.cubin; done
#define KERNEL extern "C" __global__ void

KERNEL plain(float *x, const float *__restrict__ y, int count) {
    float own[50];
#pragma unroll 1
    for (int i = 0; i < count; i++) own[i] = x[i] + y[i];
    *x = own[count / 2];
}
KERNEL tally(int *count) { atomicAdd(count + threadIdx.x, 1); }
KERNEL spinning(volatile int *flag) { while (!*flag); }
KERNEL locking(int *lock) { while (atomicCAS(lock, 0, 1)); }
KERNEL adding(int *count) { while (!atomicAdd(count + threadIdx.x, 0)); }
KERNEL adding_floats(float *sum) { while (!atomicAdd(sum + threadIdx.x, 0.f)); }
KERNEL swapping(int **flag) { while (!atomicExch(*flag, 0)); }
KERNEL fencing(int *flag) { while (!*flag) __threadfence(); }
KERNEL adding_widely(int *count) { while (!atomicAdd_system(count + threadIdx.x, 0)); }
KERNEL fencing_widely(int *flag) { while (!*flag) __threadfence_system(); }
