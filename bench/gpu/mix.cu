// Five short kernels that draw very different power.
//
//   mix alone SECONDS [WORK...]       loops each alone; without WORK, first fits it to the kernel's time
//   mix briefly SECONDS WORK...       loops each alone four times, after a stretch of the mix each time
//   mix pairs SECONDS WORK...         loops each two in turn, as FIRST+SECOND
//   mix wander SECONDS SEED WORK...   launches them in proportions that keep changing
//
// Each loop, and `idle` after `alone`, prints NAME WORK LAUNCHES BEGIN_NS END_NS, on CLOCK_MONOTONIC.
#include <cuda_fp16.h>
#include <mma.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

constexpr size_t ELEMENTS = size_t{1} << 26;  // 1 GiB an array, far more than any cache
struct Arrays {
    float4 *a, *b, *c;
    float *sink;
};

__device__ unsigned scramble(unsigned x) {
    x = (x ^ (x >> 15)) * 2654435761u;
    x = (x ^ (x >> 13)) * 2246822519u;
    return x ^ (x >> 16);
}
__device__ float noise(unsigned x) { return scramble(x) * (2.0f / 4294967296.0f) - 1.0f; }
__device__ unsigned me() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void fill(float *array, unsigned salt) {
    for (size_t i = me(); i < 4 * ELEMENTS; i += gridDim.x * blockDim.x) array[i] = noise(unsigned(i) + salt);
}

// x * x - 1.9 is chaotic and bounded, so the operands' bits keep toggling.
template <class T> __device__ void chaos(Arrays arrays, int work) {
    T x[8], sum = 0;
    for (int j = 0; j < 8; j++) x[j] = noise(me() * 8 + j);
    for (int i = 0; i < work; i++)
#pragma unroll
        for (int j = 0; j < 64; j++) x[j & 7] = x[j & 7] * x[j & 7] - T(1.9);
    for (int j = 0; j < 8; j++) sum += x[j];
    arrays.sink[me()] = sum;
}
extern "C" __global__ void __launch_bounds__(1024) fma32(Arrays arrays, int work) { chaos<float>(arrays, work); }
extern "C" __global__ void __launch_bounds__(1024) fma64(Arrays arrays, int work) { chaos<double>(arrays, work); }

extern "C" __global__ void __launch_bounds__(512) tensor(Arrays arrays, int work) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tiles[32][16 * 24];
    for (int i = threadIdx.x; i < 32 * 16 * 24; i += blockDim.x) (&tiles[0][0])[i] = noise(i + blockIdx.x * 16384);
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, half, row_major> a[2];
    fragment<matrix_b, 16, 16, 16, half, col_major> b[2];
    fragment<accumulator, 16, 16, 16, float> c[4];
    for (auto &product : c) fill_fragment(product, 0.0f);
    for (int i = 0, warp = threadIdx.x / 32; i < work; i++) {
        for (int j = 0; j < 2; j++) {
            load_matrix_sync(a[j], tiles[(i + warp + 7 * j) & 31], 24);
            load_matrix_sync(b[j], tiles[(3 * i + warp + 11 * j + 5) & 31], 24);
        }
        for (int j = 0; j < 4; j++) mma_sync(c[j], a[j & 1], b[j >> 1], c[j]);
    }
    float sum = 0;
    for (auto &product : c)
        for (int e = 0; e < product.num_elements; e++) sum += product.x[e];
    arrays.sink[me()] = sum;
}

extern "C" __global__ void __launch_bounds__(1024) triad(Arrays arrays, int work) {
    size_t at = me();
    for (int i = 0; i < work; i++, at = (at + gridDim.x * blockDim.x) % ELEMENTS) {
        float4 x = arrays.a[at], y = arrays.b[at];
        arrays.c[at] = {x.x + 0.7f * y.x, x.y + 0.7f * y.y, x.z + 0.7f * y.z, x.w + 0.7f * y.w};
    }
}

// Each load's address depends on the last load.
extern "C" __global__ void chase(Arrays arrays, int work) {
    unsigned at = scramble(blockIdx.x + unsigned(clock64()));
    for (int i = 0; i < work; i++) at = scramble(at + __float_as_uint(__ldcg(&arrays.b[at % ELEMENTS].x)));
    arrays.sink[blockIdx.x] = at;
}

struct Kernel {
    const char *name;
    void (*function)(Arrays, int);
    int blocks, threads;
    double ms;
    int work;
};
static std::vector<Kernel> kernels = {{"fma32", fma32, 132, 1024, 0.15, 0},
                                      {"fma64", fma64, 66, 1024, 0.3, 0},
                                      {"tensor", tensor, 88, 512, 0.1, 0},
                                      {"triad", triad, 200, 1024, 0.25, 0},
                                      {"chase", chase, 132, 1, 0.2, 0}};
static Arrays arrays;

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "mix: %s\n", cudaGetErrorString(error));
    exit(1);
}

static long now_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

static void launch(const Kernel &kernel, int times = 1) {
    while (times--) kernel.function<<<kernel.blocks, kernel.threads>>>(arrays, kernel.work);
    check(cudaGetLastError());
}

static void rest(double ms) {
    check(cudaDeviceSynchronize());
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(ms));
}

static void fit_work(Kernel &kernel) {
    kernel.work = 50;
    for (int round = 0; round < 5; round++) {
        long began = now_ns();
        launch(kernel, 50);
        rest(0);
        double ms = (now_ns() - began) / 50e6;
        if (round > 0) kernel.work = std::max(1, int(kernel.work * kernel.ms / ms));
    }
}

static void loop(const Kernel &kernel, double seconds) {
    int launches = 1000 * seconds / kernel.ms;
    launch(kernel);
    rest(0);
    long began = now_ns();
    launch(kernel, launches);
    rest(0);
    printf("%s %d %d %ld %ld\n", kernel.name, kernel.work, launches, began, now_ns());
}

static void alone(double seconds) {
    for (Kernel &kernel : kernels) {
        if (!kernel.work) fit_work(kernel);
        loop(kernel, seconds);
    }
    long began = now_ns();
    rest(1000 * seconds);
    printf("idle 0 0 %ld %ld\n", began, now_ns());
}

static void pairs(double seconds) {
    for (size_t i = 0; i < kernels.size(); i++)
        for (size_t j = 0; j < i; j++) {
            int launches = 1000 * seconds / (kernels[i].ms + kernels[j].ms);
            long began = now_ns();
            for (int turn = 0; turn < launches; turn++) launch(kernels[i]), launch(kernels[j]);
            rest(0);
            printf("%s+%s 0 %d %ld %ld\n", kernels[i].name, kernels[j].name, launches, began, now_ns());
        }
}

// Each kernel, and a short rest, has a weight whose logarithm is a mean-reverting random walk.
static void wander(double seconds, unsigned seed) {
    constexpr double SPREAD = 1.2, MEMORY_MS = 500, REST_WEIGHT = 0.05;
    std::mt19937_64 random(seed);
    std::normal_distribution<double> gauss;
    std::vector<double> levels(kernels.size() + 1), weights(levels.size());
    for (double &level : levels) level = gauss(random);
    for (double passed_ms = 0, ms; passed_ms < 1000 * seconds; passed_ms += ms) {
        std::transform(levels.begin(), levels.end(), weights.begin(), [](double level) { return exp(SPREAD * level); });
        for (size_t k = 0; k < kernels.size(); k++) weights[k] *= 0.2 / kernels[k].ms;  // equal shares of time
        weights.back() *= REST_WEIGHT;
        size_t pick = std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
        if (pick < kernels.size()) {
            ms = kernels[pick].ms;
            launch(kernels[pick]);
        } else {
            rest(ms = std::uniform_real_distribution<double>(0.5, 3)(random));
        }
        double kept = exp(-ms / MEMORY_MS);
        for (double &level : levels) level = kept * level + sqrt(1 - kept * kept) * gauss(random);
    }
}

static void briefly(double seconds) {
    for (unsigned round = 0; round < 4 * kernels.size(); round++) {
        wander(1.2, round);
        loop(kernels[round % kernels.size()], seconds);
    }
}

int main(int argc, char **argv) {
    bool wanders = argc == 4 + int(kernels.size()) && !strcmp(argv[1], "wander");
    std::map<std::string, void (*)(double)> loops = {{"alone", alone}, {"briefly", briefly}, {"pairs", pairs}};
    if (!wanders && (argc < 3 || !loops.count(argv[1]))) {
        fprintf(stderr, "usage: mix alone|briefly|pairs SECONDS [WORK...] | mix wander SECONDS SEED WORK...\n");
        return 2;
    }
    int next = wanders ? 4 : 3;
    for (Kernel &kernel : kernels)
        if (next < argc) kernel.work = atoi(argv[next++]);
    unsigned salt = 0;
    for (float4 **array : {&arrays.a, &arrays.b, &arrays.c}) {
        check(cudaMalloc(array, ELEMENTS * sizeof(float4)));
        fill<<<1024, 256>>>(&(*array)->x, salt += 1u << 28);
    }
    check(cudaMalloc(&arrays.sink, 4 << 20));
    if (wanders) rest(1000), wander(atof(argv[2]), atoi(argv[3])), rest(1000);
    else loops[argv[1]](atof(argv[2]));
}
