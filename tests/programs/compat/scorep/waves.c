/* On the mock ROCm, where a kernel gives a wave for each of its threads. */
#include "rocprofiler/mock/hip.h"

void small(uint64_t kernel) { hipLaunchKernel(GPU_A, 1, kernel, 40); }
void large(uint64_t kernel) { hipLaunchKernel(GPU_A, 1, kernel, 1000); }

int main(void) {
    uint64_t kernel = load("solve");
    small(kernel), large(kernel), small(kernel);
}
