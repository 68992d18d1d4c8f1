// HIP programs with known answers, chosen by the argument of `planted`.
#include "hip.h"

#include <ergscope.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#define IN(region) for (int once = (ergscope_begin(region), 1); once; once = (ergscope_end(region), 0))
constexpr uint64_t MS = 1000000;

__global__ void hot(Plant) {}
__global__ void cool(Plant) {}
__global__ void tiny(Plant) {}

// The first device draws 3 x 400 ms x 400 W = 480 J above idle, the last 2 x 500 ms x 100 W = 100 J.
static void phases() {
    int devices = 0;
    CHECK(hipGetDeviceCount(&devices));
    IN("hot phase") for (int i = 0; i < 3; i++) hot<<<64, 256>>>(plant(400 * MS, 400));
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
    CHECK(hipSetDevice(devices - 1));
    IN("cool phase") for (int i = 0; i < 2; i++) cool<<<64, 256>>>(plant(500 * MS, 100));
    CHECK(hipDeviceSynchronize());
    usleep(200000);
}

static void copies() {
    constexpr size_t BYTES = 8 << 20;
    std::vector<char> sent(BYTES, 'x'), received(BYTES);
    void *first, *second, *pinned;
    CHECK(hipMalloc(&first, BYTES));
    CHECK(hipMalloc(&second, BYTES));
    CHECK(hipHostMalloc(&pinned, BYTES, 0));
    IN("pageable") {
        CHECK(hipMemcpy(first, sent.data(), BYTES, HostToDevice));
        CHECK(hipMemcpy(received.data(), first, BYTES, DeviceToHost));
    }
    CHECK(sent != received);
    IN("pinned") CHECK(hipMemcpy(first, pinned, BYTES / 2, HostToDevice));
    IN("on device") {
        CHECK(hipMemcpy(second, first, BYTES / 4, DeviceToDevice));
        CHECK(hipMemset(second, 0, BYTES / 8));
    }
    CHECK(hipFree(first));
    CHECK(hipFree(second));
}

static void shapes() {
    void *function;
    Plant planted = plant(2000, 0);
    void *arguments[] = {&planted};
    hot<<<dim3(4, 3, 2), dim3(32, 2), 128>>>(planted);
    CHECK(hipGetFuncBySymbol(&function, (const void *)cool));
    CHECK(hipModuleLaunchKernel(function, 5, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
    CHECK(hipExtModuleLaunchKernel(function, 1024, 1, 1, 128, 1, 1, 0, nullptr, arguments, nullptr, nullptr, nullptr, 0));
    CHECK(hipDeviceSynchronize());
}

// The first device holds 3 MB at most, and the second 5000 bytes and two rows. Prints a row's bytes.
static void memory() {
    void *first, *second, *other, *rows, *pinned;
    size_t pitch;
    CHECK(hipMalloc(&first, 1000000));
    CHECK(hipMallocAsync(&second, 2000000, nullptr));
    CHECK(hipHostMalloc(&pinned, 8 << 20, 0));
    CHECK(hipFreeAsync(second, nullptr));
    CHECK(!hipMalloc(&second, 1ull << 50));
    CHECK(!hipGetLastError());
    CHECK(hipSetDevice(1));
    CHECK(hipMalloc(&other, 5000));
    CHECK(hipMallocPitch(&rows, &pitch, 100, 2));
    CHECK(hipMemcpy(other, first, 4096, DeviceToDevice));
    CHECK(hipMemcpy(pinned, other, 1024, 4));
    CHECK(hipSetDevice(0));
    IN("before") tiny<<<1, 64>>>(plant(2000, 0));
    CHECK(hipDeviceSynchronize());
    CHECK(hipDeviceReset());
    IN("after") {
        CHECK(hipMalloc(&first, 2500000));
        tiny<<<1, 64>>>(plant(2000, 0));
    }
    CHECK(hipDeviceSynchronize());
    printf("%zu\n", pitch);
}

static void burst(const char *region, int launches) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    IN(region) while (launches--) tiny<<<1, 64, 0, stream>>>(plant(2000, 0));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamDestroy(stream));
}

static void graph() {
    hipStream_t stream;
    void *graph, *ready;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamBeginCapture(stream, 0));
    IN("capture") for (int i = 0; i < 5; i++) tiny<<<1, 64, 0, stream>>>(plant(2000, 0));
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiateWithFlags(&ready, graph, 0));
    IN("replay") for (int i = 0; i < 8; i++) CHECK(hipGraphLaunch(ready, stream));
    CHECK(hipStreamSynchronize(stream));
}

__global__ void push(Plant, Count) {}
__global__ void pull(Plant, Count) {}
void launch_with_variable(Plant, Count);  // in a code object of its own

// 2 ms at 400 W and 2 ms at 100 W above idle, always in turn. Prints the steps that each counted.
static void lockstep(const std::string &hazard) {
    constexpr uint64_t STEPS = 600;
    void *first, *second, *function;
    CHECK(hipExtMallocWithFlags(&first, 1 << 20, hazard == "fine"));
    CHECK(hazard == "pinned" ? hipHostMalloc(&second, 8, 0) : hipMalloc(&second, 1 << 16));
    uint64_t counted[2] = {0, 0};
    for (void *counter : {first, second}) CHECK(hipMemcpy(counter, counted, 8, 4));
    CHECK(hipGetFuncBySymbol(&function, (const void *)pull));
    IN("loop") for (uint64_t step = 0; step < STEPS; step++) {
        if (hazard == "variable") launch_with_variable(plant(2 * MS, 400), count(first, step));
        else push<<<2, 64>>>(plant(2 * MS, 400), count(first, step));
        Plant planted = plant(2 * MS, 100);
        Count counting = count(second, step);
        void *arguments[] = {&planted, &counting};
        CHECK(hipModuleLaunchKernel(function, 2, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
        if (step % 10 == 9) CHECK(hipDeviceSynchronize());
    }
    CHECK(hipMemcpy(&counted[0], first, 8, 4));
    CHECK(hipMemcpy(&counted[1], second, 8, 4));
    printf("%lu %lu\n", counted[0], counted[1]);
}

static std::atomic<int> seen;

// A profiler of the program's own, which prints how many kernels it got.
static void profile() {
    hipRegisterTracerCallback([](uint32_t domain, uint32_t operation, void *data) {
        seen += domain == 2 && operation == 0 && data;
        return domain == 2 ? 0 : -1;
    });
    burst("theirs", 20);
    for (int waits = 0; seen < 20 && waits < 5000; waits++) usleep(1000);
    printf("%d\n", seen.load());
}

extern "C" void planted(const char *argument) {
    std::string name = argument;
    if (name == "phases") phases();
    if (name == "copies") copies();
    if (name.find("lockstep-") == 0) lockstep(name.substr(9));
    if (name == "shapes") shapes();
    if (name == "memory") memory();
    if (name == "graph") graph();
    if (name == "burst") burst("burst", 50);
    if (name == "threads") {
        std::thread one(burst, "one", 1500), two(burst, "two", 1000), three(burst, "three", 500);
        one.join(), two.join(), three.join();
    }
    if (name == "unsynchronised") {  // on two devices, so that waiting for one is not enough
        IN("first") for (int i = 0; i < 4; i++) hot<<<1, 64>>>(plant(50 * MS, 0));
        CHECK(hipSetDevice(1));
        IN("second") for (int i = 0; i < 3; i++) cool<<<1, 64>>>(plant(1 * MS, 0));
    }
    if (name == "profile-first") profile();
    if (name == "profile-later") burst("ours", 10), getchar(), profile();
}
