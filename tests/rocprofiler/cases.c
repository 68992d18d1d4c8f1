/* Programs for the mock runtime, with known answers. tests/hip/loader.c runs one of them. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <ergscope.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock/hip.h"

#define IN(region) for (int once = (ergscope_begin(region), 1); once; once = (ergscope_end(region), 0))

static void launch(int count) {
    hipMalloc(GPU_A, 64);
    uint64_t kernel = load("_Z4stepi");
    IN("steps") while (count--) hipLaunchKernel(GPU_A, 1, kernel, 2000), hipGetLastError();
}

/* Keeps the kernels clear of what comes before and after. */
static void stretch(int count) { usleep(1000), launch(count), usleep(1000); }

static void *side(void *unused) {
    uint64_t kernel = load("side");
    IN("thread") for (int i = 0; i < 3000; i++) hipLaunchKernel(GPU_B, 2, kernel, 1000);
    return unused;
}

static void kernels(void) {
    pthread_t thread;
    hipStreamQuery();
    pthread_create(&thread, NULL, side, NULL);
    launch(2000);
    IN("replay") hipGraphLaunch(load("node"), 500, 40);
    pthread_join(thread, NULL);
}

static void copies(void) {
    hipMalloc(GPU_A, 64);
    IN("engine") hipMemcpyAsync(GPU_A, CPU, 1 << 20, TO_DEVICE);
    IN("pinned") hipMemcpyAsync(GPU_A, GPU_A, 2 << 20, TO_HOST);
    IN("kernel") hipMemcpy2D(GPU_A, GPU_A, 30, 20, ON_DEVICE);
    IN("peer") hipMemcpyAsync(GPU_A, GPU_B, 4 << 20, ON_DEVICE);
    IN("any way") hipMemcpyAsync(CPU, GPU_B, 8 << 20, ANY_WAY);
    IN("unstated") hipMemcpy3D(GPU_A, CPU, 16 << 20), hipMemcpy3D(GPU_A, GPU_A, 10);
    IN("fill") hipMemsetD32(GPU_A, 1000);
}

/* More short-lived kernels than the adapter keeps names of, and one whose record comes late. */
static void modules(void) {
    hipMalloc(GPU_A, 64);
    uint64_t first = load("first");
    hipLaunchKernel(GPU_A, 1, first, 1000);
    hipModuleUnload(first);
    submit(GPU_A, 1, first, 1000);
    for (int i = 0; i < 5000; i++) {
        uint64_t kernel = load("compiled");
        hipLaunchKernel(GPU_A, 1, kernel, 1000);
        hipModuleUnload(kernel);
    }
    _exit(0);
}

/* GPU_A holds 3000 bytes at most, and GPU_B 700. */
static void memory(void) {
    uint64_t first, second, other;
    IN("grow") first = hipMalloc(GPU_A, 1000), second = hipMalloc(GPU_A, 2000), other = hipMalloc(GPU_B, 500);
    IN("on device") hipMemcpyAsync(first, second, 100, ON_DEVICE);
    IN("peer") hipMemcpyAsync(first, other, 200, ON_DEVICE);
    IN("any way") hipMemcpyAsync(hipMalloc(CPU, 1 << 20), other, 300, ANY_WAY);
    hipFree(first), hipFree(0);
    IN("refused") hipMalloc(GPU_A, 1ull << 50);
    IN("shrunk") hipMalloc(GPU_A, 10);
    IN("offload") pool_free(pool_allocate(GPU_B, 200));
    hipLaunchKernel(GPU_A, 1, load("before"), 1000);
    hipDeviceReset(GPU_A);
    IN("reset") hipMalloc(GPU_A, 7), hipMalloc(GPU_B, 1), hipLaunchKernel(GPU_A, 1, load("after"), 1000);
}

/* Two sizes of one kernel in turn, another kernel on the other GPU, and a copy by a kernel. */
static void counted(void) {
    hipMalloc(GPU_A, 64);
    uint64_t step = load("_Z4stepi"), once = load("once");
    IN("steps") for (int i = 0; i < 30; i++) hipLaunchKernel(GPU_A, 1, step, 640), hipLaunchKernel(GPU_A, 1, step, 6400);
    hipLaunchKernel(GPU_B, 1, once, 64);
    hipMemcpy2D(GPU_A, GPU_A, 30, 20, ON_DEVICE);
}

/* `variable` holds a code object's file, and the addresses in it of a hot and a cold instruction. */
static Code code_in(const char *variable, uint64_t agent, char path[200]) {
    Code code = {"_Z5solvePf", .agent = agent};
    REQUIRE(sscanf(getenv(variable), "%199s %lx %lx", path, &code.hot, &code.cold) == 3);
    return code;
}

/* GPU_A has its code in part of a file, and GPU_B in memory. Both are gone before the first sample. */
static void sampled(void) {
    static char bytes[1 << 16], path[200], uri[300];
    hipStreamQuery();
    Code on_a = code_in("CODE_A", GPU_A, path);
    FILE *fat = fopen("fat binary", "w");
    size_t size = fread(bytes, 1, sizeof bytes, fopen(path, "r"));
    fprintf(fat, "%4096s", ""), fwrite(bytes, 1, size, fat), fputs("more", fat), fclose(fat);
    snprintf(uri, sizeof uri, "file://%s/fat%%20binary#offset=0x1000&size=%zu", getcwd(path, sizeof path), size);
    on_a.uri = uri;
    Code on_b = code_in("CODE_B", GPU_B, path);
    on_b.file = bytes, on_b.file_bytes = fread(bytes, 1, sizeof bytes, fopen(path, "r"));
    uint64_t a = load_code(on_a), b = load_code(on_b);
    unlink("fat binary"), memset(bytes, 0, sizeof bytes);
    IN("first") for (int i = 0; i < 200; i++) hipLaunchKernel(GPU_A, 1, a, 1000);
    hipModuleUnload(a);
    IN("second") for (int i = 0; i < 100; i++) hipLaunchKernel(GPU_B, 1, b, 1000);
}

static atomic_int is_enough;

static void *until_enough(void *launches) {
    uint64_t kernel = load("busy");
    IN("loop") for (; !is_enough; ++*(long *)launches) {
        hipGraphLaunch(kernel, 1000, 3), hipFree(hipMalloc(GPU_B, 8));
        if (*(long *)launches % 16 == 0) usleep(100);
    }
    return NULL;
}

/* Three threads launch until the test has seen what it waits for. Prints how often. */
static void endless(void) {
    pthread_t threads[3];
    long launches[3] = {0};
    uint64_t early = hipMalloc(GPU_A, 1000);
    if (getenv("OFFLOAD")) submit(GPU_A, 1, load("loop"), 3000);
    if (getenv("MPI_COPY")) async_copy(GPU_A, GPU_B, 64);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, until_enough, &launches[i]);
    getchar(), is_enough = 1;
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    IN("late") hipMalloc(GPU_A, 200), hipFree(early), hipMalloc(GPU_A, 30);
    printf("%ld\n", launches[0] + launches[1] + launches[2]);
}

static void in_child(void (*work)(int)) {
    int status;
    if (!fork()) work(7), exit(0);
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void nothing(int count) { (void)count; }

/* Says whether the SDK is in the process, and what a child would inherit. */
static void describe(void) {
    const char *force = getenv("ROCPROFILER_REGISTER_FORCE_LOAD");
    REQUIRE(!dlsym(dlopen(NULL, RTLD_LAZY), "rocprofiler_set_api_table"));
    REQUIRE(!getenv("ROCPROFILER_REGISTER_LIBRARY") && !(force && atoi(force)));
    puts(dlopen("librocprofiler-sdk.so." SDK_MAJOR, RTLD_NOLOAD | RTLD_LAZY) ? "with the SDK" : "without the SDK");
}

void planted(const char *name) {
#define CASE(text) if (!strcmp(name, text))
    CASE("kernels") kernels();
    CASE("copies") copies();
    CASE("modules") modules();
    CASE("memory") memory();
    CASE("mapped") launch(95), hipMemCreate();
    CASE("counted") counted();
    CASE("sampled") sampled();
    CASE("few") launch(95);
    CASE("describe") launch(95), describe();
    CASE("window") stretch(3), hipProfilerStart(), stretch(95), hipProfilerStop(), stretch(5);
    CASE("unused") describe();
    CASE("offload") IN("target") submit(GPU_B, 1, load("loop"), 3000);
    CASE("fork-first") in_child(launch), launch(95);
    CASE("fork-later") launch(95), in_child(nothing), launch(5);
    /* These go on when the test has seen what it waits for. */
    CASE("endless") endless();
    CASE("linger") launch(95), getchar(), raise(SIGKILL);
    CASE("resume") launch(95), getchar(), launch(5);
}
