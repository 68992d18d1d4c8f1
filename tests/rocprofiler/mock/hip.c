/* HIP and HSA as the SDK sees them: they offer their tables, and then work through them. */
#include <dlfcn.h>
#include <pthread.h>

#include "hip.h"

static void direct(uint32_t kind, uint32_t operation, const uint64_t arguments[7], void (*body)(const uint64_t *)) {
    (void)kind, (void)operation, body(arguments);
}

static Table compiler, hip = {.call = direct}, hsa = {.call = direct};
static uint64_t fill_kernel, copy_kernel;
static const char *names[1 << 14];

static int offer(const char *name, Table *table) {
    uint64_t id;
    return rocprofiler_register_library_api_table(name, offer, 0, (void *[]){table}, 1, &id);
}

/* A program's kernels are registered before its main function runs. */
__attribute__((constructor)) static void register_kernels(void) { offer("hip_compiler", &compiler); }

static void start_hsa(void) {
    char *tools = strdup(offer("hsa", &hsa) ? getenv("HSA_TOOLS_LIB") ?: "" : "");
    for (char *tool = strtok(tools, " "); tool; tool = strtok(NULL, " ")) {
        int (*on_load)(void *, uint64_t, uint64_t, void *) = dlsym(dlopen(tool, RTLD_NOW), "OnLoad");
        on_load(&hsa, 1, 0, NULL);
    }
    if (!hsa.load) return;
    fill_kernel = hsa.load((Code){"__amd_rocclr_fillBufferAligned"});
    copy_kernel = hsa.load((Code){"__amd_rocclr_copyBuffer"});
}

static void start_hip(void) { offer("hip", &hip); }

static void need_hsa(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_hsa);
}

void start_runtime(void) { need_hsa(); }

static _Thread_local struct { uint32_t operation; void (*body)(const uint64_t *); } inner;

/* HIP's own tracer hears of a call inside the SDK's wrapper. */
static void unwrapped(const uint64_t *arguments) { need_hsa(), call_with_tracer(inner.operation, inner.body, arguments); }

static void call(uint32_t operation, void (*body)(const uint64_t *), const uint64_t arguments[7]) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_hip);
    inner.operation = operation, inner.body = body;
    hip.call(HIP_API, operation, arguments, unwrapped);
}

#define ARGUMENTS(...) (uint64_t[7]){__VA_ARGS__}

static void idle(const uint64_t *arguments) { (void)arguments; }

static void ring(const uint64_t *work) {
    int is_wrapped = hsa.dispatch && hsa.dispatch(work[0], work[1], work[2], work[3]);
    /* Beside the SDK, HIP times one of its packets. */
    tell_tracer(work[0], names[work[2]], is_wrapped ? 1 : work[3]);
}

static uint64_t owner(uint64_t address) { return address >> 32 ?: address; }

static void engine(const uint64_t *work) {
    if (hsa.copy) hsa.copy(owner(work[0]), owner(work[1]), work[2]);
}

void submit(uint64_t agent, uint64_t queue, uint64_t kernel, uint64_t ns) {
    hsa.call(HSA_CORE, SIGNAL_STORE, ARGUMENTS(agent, queue, kernel, ns), ring);
}

static void launch(const uint64_t *work) {
    for (uint64_t i = 0; i < work[4]; i++) submit(work[0], work[1], work[2], work[3]);
}

/* Of two pieces, and by a kernel if it is small. An agent stands for pageable or mapped memory of its own. */
static void move(uint64_t to, uint64_t from, uint64_t bytes) {
    for (int piece = 0; piece < 2; piece++) {
        if (bytes < 1000) submit(GPU_A, 1, copy_kernel, 1000);
        else hsa.call(HSA_AMD, ASYNC_COPY, ARGUMENTS(to, from, bytes / 2), engine);
        hsa.call(HSA_CORE, SIGNAL_LOAD, ARGUMENTS(0), idle);
    }
}

static void move_1d(const uint64_t *a) { move(a[0], a[1], a[2]); }
static void move_2d(const uint64_t *a) { move(a[0], a[2], a[4] * a[5]); }
static void move_3d(const uint64_t *a) { move_1d((const uint64_t *)a[0]); }
static void fill(const uint64_t *a) { submit(a[0], 1, fill_kernel, 1000), submit(a[0], 1, fill_kernel, 1000); }
static void take(const uint64_t *a) { *(uint64_t *)a[3] = heap_allocate(a[0], a[1]); }
static void give(const uint64_t *a) { heap_free(a[0], a[0]); }
static void deallocate(const uint64_t *a) { pool_free(a[0]); }
static void reset(const uint64_t *a) { heap_free(a[0] << 32, a[0] << 32 | UINT32_MAX); }

/* It pads what it asks HSA for, and calls its own interface. */
static void allocate(const uint64_t *a) {
    *(uint64_t *)a[0] = pool_allocate(a[6], a[1] + 100);
    hipStreamQuery();
}

static void unload(const uint64_t *a) { hsa.unload(a[0]); }


uint64_t load_code(Code code) {
    need_hsa();
    uint64_t symbol = hsa.load ? hsa.load(code) : 0;
    return names[symbol] = code.name, symbol;
}

uint64_t pool_allocate(uint64_t agent, uint64_t bytes) {
    uint64_t address;
    need_hsa();
    return hsa.call(HSA_AMD, POOL_ALLOCATE, ARGUMENTS(agent, bytes, 0, (uint64_t)&address), take), address;
}

uint64_t hipMalloc(uint64_t agent, uint64_t bytes) {
    uint64_t address;
    return call(MALLOC, allocate, ARGUMENTS((uint64_t)&address, bytes, [6] = agent)), address;
}

uint64_t load(const char *kernel) { return load_code((Code){kernel}); }
void pool_free(uint64_t address) { hsa.call(HSA_AMD, POOL_FREE, ARGUMENTS(address), give); }
void async_copy(uint64_t to, uint64_t from, uint64_t bytes) { hsa.call(HSA_AMD, ASYNC_COPY, ARGUMENTS(to, from, bytes), engine); }
void hipFree(uint64_t address) { call(FREE, deallocate, ARGUMENTS(address)); }
void hipDeviceReset(uint64_t agent) { call(RESET, reset, ARGUMENTS(agent)); }
void hipMemCreate(void) { call(MEM_CREATE, idle, ARGUMENTS(0)); }
void hipModuleUnload(uint64_t kernel) { call(UNLOAD, unload, ARGUMENTS(kernel)); }
void hipGetLastError(void) { call(GET_LAST_ERROR, idle, ARGUMENTS(0)); }
void hipStreamQuery(void) { call(QUERY, idle, ARGUMENTS(0)); }
void hipProfilerStart(void) { call(PROFILER_START, idle, ARGUMENTS(0)); }
void hipProfilerStop(void) { call(PROFILER_STOP, idle, ARGUMENTS(0)); }
void hipMemsetD32(uint64_t to, uint64_t words) { call(MEMSET_D32, fill, ARGUMENTS(to, 0, words)); }

void hipLaunchKernel(uint64_t agent, uint64_t queue, uint64_t kernel, uint64_t ns) {
    call(LAUNCH, launch, ARGUMENTS(agent, queue, kernel, ns, 1));
}

void hipGraphLaunch(uint64_t kernel, uint64_t ns, uint64_t nodes) {
    call(GRAPH_LAUNCH, launch, ARGUMENTS(GPU_A, 1, kernel, ns, nodes));
}

/* The padding after an int is not initialised. */
#define KIND(kind) (0xdead00000000 | (kind))

void hipMemcpyAsync(uint64_t to, uint64_t from, uint64_t bytes, int kind) {
    call(MEMCPY, move_1d, ARGUMENTS(to, from, bytes, KIND(kind)));
}

void hipMemcpy2D(uint64_t to, uint64_t from, uint64_t width, uint64_t height, int kind) {
    call(MEMCPY_2D, move_2d, ARGUMENTS(to, 4096, from, 4096, width, height, KIND(kind)));
}

void hipMemcpy3D(uint64_t to, uint64_t from, uint64_t bytes) {
    call(MEMCPY_3D, move_3d, ARGUMENTS((uint64_t)ARGUMENTS(to, from, bytes)));
}
