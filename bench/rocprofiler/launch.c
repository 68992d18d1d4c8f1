/* Makes COUNT calls or launches on the mock runtime, and prints the CPU time of each and the memory used. */
#include <time.h>

#include "../../tests/rocprofiler/mock/hip.h"

static double cpu_ns(clockid_t clock) {
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * 1e9 + used.tv_nsec;
}

static void repeat(int launches, long count, const uint64_t kernels[64]) {
    for (long i = 0; i < count; i++) {
        if (launches) hipLaunchKernel(GPU_A, 1, kernels[i % 64], 10);
        else hipStreamQuery();
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    int launches = strcmp(argv[1], "calls");
    long count = atol(argv[2]);
    uint64_t kernels[64];
    hipMalloc(GPU_A, 64);
    for (int i = 0; i < 64; i++) {
        static char names[64][400];
        snprintf(names[i], sizeof *names, "kernel_%0300d", i);
        kernels[i] = load_code((Code){names[i], NULL, names[i], GPU_A, sizeof *names, 0x1610, 0x1630});
    }
    repeat(launches, 10000, kernels);

    double thread = -cpu_ns(CLOCK_THREAD_CPUTIME_ID), process = -cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    repeat(launches, count, kernels);
    hipModuleUnload(kernels[0]);
    thread += cpu_ns(CLOCK_THREAD_CPUTIME_ID), process += cpu_ns(CLOCK_PROCESS_CPUTIME_ID);

    /* getrusage would include the peak of whoever started us. */
    char line[200];
    double peak_kb = 0, private_kb = 0;
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %lf", &peak_kb), sscanf(line, "RssAnon: %lf", &private_kb);
    printf("%f %f %f %f\n", thread / count, (process - thread) / count, peak_kb * 1024 / 1e6, private_kb * 1024 / 1e6);
}
