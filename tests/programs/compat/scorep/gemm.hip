// Three kernels draw 400 W above idle for 100 ms each, after a busy start on the CPU.
#include <hip/hip_runtime.h>
#include <time.h>

__global__ void gemm(Plant) {}

__attribute__((noinline)) void noise() {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;)
        for (volatile int turn = 0; turn < 30000000; turn = turn + 1) {}
}

__attribute__((noinline)) void multiply() { gemm<<<64, 256>>>(plant(100000000, 400)); }

int main() {
    static char matrix[4096];
    void *on_device;
    noise();
    hipMalloc(&on_device, sizeof matrix);
    hipMemcpy(on_device, matrix, sizeof matrix, hipMemcpyHostToDevice);
    for (int i = 0; i < 3; i++) multiply();
    return hipDeviceSynchronize();
}
