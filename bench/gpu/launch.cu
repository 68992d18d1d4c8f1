// Prints the median time of an empty launch in microseconds or, with `allocate`, the median,
// 99th percentile and worst time of a cudaMalloc and cudaFree. With `flood`, prints the resident
// megabytes after each of ten million launches' millions.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

__global__ void empty() {}

template <class Work> static std::vector<double> sorted_us(int repeats, Work work) {
    std::vector<double> times;
    work();
    while (repeats--) {
        auto start = std::chrono::steady_clock::now();
        work();
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return times;
}

int main(int argc, char **argv) {
    std::string work = argc > 1 ? argv[1] : "";
    if (work == "flood") {
        for (int million = 0; million < 10; million++) {
            for (int i = 0; i < 1000000; i++) empty<<<1, 1>>>();
            cudaDeviceSynchronize();
            long pages;
            std::ifstream("/proc/self/statm") >> pages >> pages;
            printf("%.1f\n", pages * getpagesize() / 1e6);
        }
    } else if (work == "allocate") {
        auto times = sorted_us(10000, [] {
            void *memory;
            cudaMalloc(&memory, 4 << 20);
            cudaFree(memory);
        });
        printf("%f %f %f\n", times[5000], times[9900], times.back());
    } else {
        // A batch is long enough to hold its share of periodic flushes and sensor reads.
        constexpr int LAUNCHES = 40000;
        auto times = sorted_us(5, [] {
            for (int i = 0; i < LAUNCHES; i++) empty<<<1, 1>>>();
            cudaDeviceSynchronize();
        });
        printf("%f\n", times[2] / LAUNCHES);
    }
    return cudaGetLastError() != cudaSuccess;
}
