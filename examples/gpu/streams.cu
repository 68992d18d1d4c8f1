// Three threads on two streams each, marked in every way that NVTX and ROCTx offer.
//
//   nvcc -O2 -arch=native streams.cu -o streams
//   hipcc -O2 -x hip streams.cu -o streams -lrocprofiler-sdk-roctx
//   ergscope run -o streams.erg -- ./streams && ergscope report streams.erg --view gpu
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#ifdef __HIP__
#include <hip/hip_runtime.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#define GPU(name) hip##name
#define MARKER(nvtx, roctx) roctx
#define ALLOCATE_PINNED(pointer, bytes) hipHostMalloc(pointer, bytes, 0)
#else
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#define GPU(name) cuda##name
#define MARKER(nvtx, roctx) nvtx
#define ALLOCATE_PINNED(pointer, bytes) cudaMallocHost(pointer, bytes)
#endif

#define CHECK(call) \
    do { if (int status = (call)) fprintf(stderr, "%s failed: %d\n", #call, status), exit(1); } while (0)

constexpr int WORKERS = 3, STEPS = 20, BLOCK = 256, WORDS = 1 << 18;
constexpr size_t BYTES = WORDS * sizeof(float);

__global__ void scale(float *data, float factor) { data[blockIdx.x * BLOCK + threadIdx.x] *= factor; }
__global__ void shift(float *data, float amount) { data[blockIdx.x * BLOCK + threadIdx.x] += amount; }

struct Region {
    Region(const char *name) { MARKER(nvtxRangePushA, roctxRangePushA)(name); }
    ~Region() { MARKER(nvtxRangePop, roctxRangePop)(); }
};

struct Lane {
    GPU(Stream_t) stream;
    float *host, *device;
};

static void work(int worker, uint64_t started) {
    std::string name = "worker " + std::to_string(worker);
    MARKER(nvtxNameOsThreadA(syscall(SYS_gettid), name.c_str()), roctxNameOsThread(name.c_str()));
    // The main thread opened this range.
    MARKER(nvtxRangeEnd, roctxRangeStop)(started);

    Lane lanes[2];
    for (Lane &lane : lanes) {
        Region region("set up");
        CHECK(GPU(StreamCreate)(&lane.stream));
        CHECK(ALLOCATE_PINNED((void **)&lane.host, BYTES));
        CHECK(GPU(Malloc)((void **)&lane.device, BYTES));
    }
    for (int step = 0; step < STEPS; step++) {
        Region region("step");
        for (Lane &lane : lanes) {
            Region region("upload");
            CHECK(GPU(MemcpyAsync)(lane.device, lane.host, BYTES, GPU(MemcpyHostToDevice), lane.stream));
        }
        for (Lane &lane : lanes) {
            Region region("compute");
            scale<<<WORDS / BLOCK, BLOCK, 0, lane.stream>>>(lane.device, 0.5f);
            shift<<<WORDS / BLOCK, BLOCK, 0, lane.stream>>>(lane.device, 1.0f);
        }
        for (Lane &lane : lanes) {
            Region region("download");
            CHECK(GPU(MemcpyAsync)(lane.host, lane.device, BYTES / 2, GPU(MemcpyDeviceToHost), lane.stream));
            CHECK(GPU(StreamSynchronize)(lane.stream));
        }
        MARKER(nvtxMarkA, roctxMarkA)("step done");
    }
}

static void scale_once(const char *name, size_t bytes) {
    Region region(name);
    float *data;
    CHECK(GPU(Malloc)((void **)&data, bytes));
    scale<<<WORDS / BLOCK, BLOCK>>>(data, 0.0f);
    CHECK(GPU(DeviceSynchronize)());
    CHECK(GPU(Free)(data));
}

int main() {
    CHECK(GPU(Free)(nullptr));
    MARKER(cudaProfilerStop(), roctxProfilerPause(0));
    scale_once("warm up, unseen", 64 * BYTES);
    MARKER(cudaProfilerStart(), roctxProfilerResume(0));

    uint64_t all = MARKER(nvtxRangeStartA, roctxRangeStartA)("all workers");
    std::thread workers[WORKERS];
    for (int worker = 0; worker < WORKERS; worker++)
        workers[worker] = std::thread(work, worker, MARKER(nvtxRangeStartA, roctxRangeStartA)("thread start"));
    for (std::thread &worker : workers) worker.join();
    MARKER(nvtxRangeEnd, roctxRangeStop)(all);

    {
        Region region("write results");  // The GPU has nothing to do.
        usleep(300000);
    }
    CHECK(GPU(DeviceReset)());
    scale_once("after the reset", 4 * BYTES);
}
