// Kernels of known work, and programs that counting or sampling could harm. Each argument is a
// step. What a step prints must not depend on being measured.
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <ergscope.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) \
    do { if (int code = (call)) { fprintf(stderr, "%s failed: %d\n", #call, code); _exit(1); } } while (0)
#define KERNEL extern "C" __global__ void

constexpr int COUNT = 1 << 28, BLOCK = 256, WAVE = 1056;

KERNEL axpy(const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = fmaf(2, x[i], y[i]);
}

__device__ __forceinline__ float wobble(float v) {
    return __sinf(v) * __cosf(v) + 1;  // HOT
}

KERNEL hot(float *y, int steps) {
    float v = threadIdx.x;
    for (int i = 0; i < steps / 50; i++) v = v * 0.999f + 1;
    for (int i = 0; i < steps; i++) v = wobble(v);  // CALLER
    y[blockIdx.x * blockDim.x + threadIdx.x] = v;
}

KERNEL shaped(float *y, int index) {
    __shared__ float fixed[100];
    extern __shared__ float dynamic[];
    float own[64];
    for (int i = 0; i <= index; i++) own[i] = y[i];
    fixed[threadIdx.x] = dynamic[threadIdx.x] = own[index / 2];
    __syncthreads();
    *y = fixed[index] + dynamic[index];
}

KERNEL tally(int *count) { atomicAdd(count, 1); }
KERNEL ticket(int *count) { count[1] = atomicAdd(count, 1); }
KERNEL waiter(volatile int *flag) { while (!*flag); }
KERNEL releaser(int *flag) { *flag = 1; }

static float *x, *y;
static int *shared;
static cudaStream_t one, two;

static void prepare() {
    if (x) return;
    CHECK(cudaMalloc(&x, COUNT * sizeof *x));
    CHECK(cudaMalloc(&y, COUNT * sizeof *y));
    CHECK(cudaMallocHost(&shared, 64));
    shared[0] = 0;
    for (cudaStream_t *stream : {&one, &two}) CHECK(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
}

static void print_count() {
    CHECK(cudaDeviceSynchronize());
    printf("%d\n", shared[0]);
    shared[0] = 0;
}

static void work(int rounds) {
    while (rounds--) {
        axpy<<<COUNT / BLOCK, BLOCK, 0, one>>>(x, y);
        hot<<<WAVE, BLOCK, 0, two>>>(x, 10000);
        ticket<<<1, 1, 0, one>>>(shared);
    }
    print_count();
}

static void graph() {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 5; i++) tally<<<1, 1, 0, one>>>(shared);
    hot<<<WAVE, BLOCK, 0, one>>>(x, 100000);
    axpy<<<COUNT / BLOCK, BLOCK, 0, two>>>(x, y);  // beside the capture
    usleep(300000);
    CHECK(cudaStreamEndCapture(one, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(ready, one));
    print_count();
}

static void threads() {
    std::vector<std::thread> all;
    for (int thread = 0; thread < 4; thread++)
        all.emplace_back([=] {
            for (int i = 0; i < 5; i++) {
                CHECK(cudaMemsetAsync(x, 0, 1 << 26, cudaStreamPerThread));
                if (thread % 2) tally<<<7, 32, 0, cudaStreamPerThread>>>(shared);
                else axpy<<<COUNT / BLOCK, BLOCK, 0, cudaStreamPerThread>>>(x, y);
            }
        });
    for (auto &thread : all) thread.join();
    print_count();
}

static void second_context() {
    CUcontext context;
    float *own;
#if CUDA_VERSION >= 13000
    CHECK(cuCtxCreate(&context, nullptr, 0, 0));
#else
    CHECK(cuCtxCreate(&context, 0, 0));
#endif
    CHECK(cudaMalloc(&own, WAVE * BLOCK * sizeof *own));
    hot<<<WAVE, BLOCK>>>(own, 10000);
    CHECK(cudaDeviceSynchronize());
    CHECK(cuCtxDestroy(context));
}

static void wait_for(bool kernel) {
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, releaser));  // loading it later would wait for the waiter
    waiter<<<1, 1, 0, one>>>(shared);
    if (kernel) releaser<<<1, 1, 0, two>>>(shared);
    else *(volatile int *)shared = 1;
    print_count();
}

// Each kind is held for a moment in a region of its own, on top of 1000 bytes.
static void memory() {
    auto in = [](const char *region, auto work) { ergscope_begin(region), work(), ergscope_end(region); };
    void *base, *p;
    CHECK(cudaMalloc(&base, 1000));
    in("plain", [&] { CHECK(cudaMalloc(&p, 5000000) || cudaFree(p)); });
    in("pool", [&] { CHECK(cudaMallocAsync(&p, 2001, 0) || cudaFreeAsync(p, 0)); });
    in("managed", [&] { CHECK(cudaMallocManaged(&p, 3002) || cudaFree(p)); });
    in("pinned", [&] { CHECK(cudaMallocHost(&p, 4003) || cudaFreeHost(p)); });
    in("refused", [&] { CHECK(!cudaMalloc(&p, 1ul << 50) || !cudaGetLastError()); });
    in("rows", [&] {
        size_t pitch;
        CHECK(cudaMallocPitch(&p, &pitch, 1024, 7) || pitch != 1024 || cudaFree(p));
    });
    in("array", [&] {
        cudaArray_t array;
        auto format = cudaCreateChannelDesc<float2>();
        CHECK(cudaMallocArray(&array, &format, 100, 30) || cudaFreeArray(array));
    });
    in("mapped", [&] {
        CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
        CUmemGenericAllocationHandle handle;
        CUdeviceptr start;
        CHECK(cuMemCreate(&handle, 2 << 20, &where, 0) || cuMemAddressReserve(&start, 2 << 20, 0, 0, 0));
        CHECK(cuMemMap(start, 2 << 20, 0, handle, 0) || cuMemRelease(handle));
        CHECK(cudaMalloc(&p, 5) || cudaFree(p) || cuMemUnmap(start, 2 << 20));
    });
    in("captured", [&] {
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        cudaStream_t stream = cudaStreamPerThread;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CHECK(cudaMallocAsync(&p, 6006, stream) || cudaFreeAsync(p, stream) || cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&ready, graph, 0) || cudaGraphLaunch(ready, stream) || cudaDeviceSynchronize());
    });
    CHECK(cudaDeviceReset());
    in("after", [&] { CHECK(cudaMalloc(&p, 77)); });
}

static void transfers() {
    std::vector<char> host(123456789);
    CHECK(cudaMemcpy(x, host.data(), host.size(), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(x, shared, 63, cudaMemcpyDefault, one));
    CHECK(cudaMemcpy2D(host.data(), 1000, x, 1024, 999, 11, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpyAsync(y, x, 1000003, cudaMemcpyDeviceToDevice, two));
    CHECK(cudaMemcpyPeer(y, 0, x, 0, 17));
    CHECK(cudaMemset(y, 7, 4321));
}

static void shapes() {
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, shaped));
    shaped<<<dim3(5, 3, 2), dim3(32, 2, 1), 1024>>>(y, 1);
    cudaLaunchConfig_t configuration = {dim3(9), dim3(64), 512};
    CHECK(cudaLaunchKernelEx(&configuration, shaped, y, 1));
    printf("%d %zu %zu\n", attributes.numRegs, attributes.sharedSizeBytes, attributes.localSizeBytes);
}

int main(int argc, char **argv) {
    std::map<std::string, void (*)()> steps = {
        {"once", [] { work(1); }},
        {"work", [] { work(12); }},
        {"long", [] { for (int i = 0; i < 100; i++) hot<<<WAVE, BLOCK>>>(x, 100000); }},
        {"flood", [] { for (int i = 0; i < 5000; i++) tally<<<1, 1>>>(shared); print_count(); }},
        {"graph", graph},
        {"threads", threads},
        {"context", second_context},
        {"host-waiter", [] { wait_for(false); }},
        {"kernel-waiter", [] { wait_for(true); }},
        {"refused", [] { hot<<<1, 4096>>>(x, 1); printf("%d\n", cudaGetLastError()); }},
        {"reset", [] { CHECK(cudaDeviceReset()); x = nullptr; }},
        {"start", [] { CHECK(cudaProfilerStart()); }},
        {"stop", [] { CHECK(cudaProfilerStop()); }},
        {"endless", [] { shared[0] = 0, waiter<<<1, 1>>>(shared), exit(0); }},
        {"memory", memory},
        {"transfers", transfers},
        {"shapes", shapes},
    };
    for (int i = 1; i < argc; i++) {
        if (argv[i] != std::string("memory")) prepare();
        steps.at(argv[i])();
        CHECK(cudaDeviceSynchronize());
    }
}
