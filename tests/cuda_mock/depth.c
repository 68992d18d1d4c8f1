/* Programs with allocations and with kernels that have code. Each later argument is a step.
 *
 *   depth CUBIN STEP... */
#include "mock.h"

#include <dlfcn.h>
#include <ergscope.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define IN(region) for (int once = (ergscope_begin(region), 1); once; once = (ergscope_end(region), 0))

static int released;
static void idle(void **arguments) { (void)arguments; }
static void release(void **arguments) { (void)arguments, __atomic_store_n(&released, 1, __ATOMIC_SEQ_CST); }
static int is_waiting(void) { return !__atomic_load_n(&released, __ATOMIC_SEQ_CST); }

/* The names are those of waits.cu. */
static const struct kernel plain = {"plain", 400 << 16, idle, NULL}, quick = {"plain", 1000, idle, NULL},
                           tally = {"tally", 40 << 16, release, NULL}, locking = {"locking", 1000, idle, NULL},
                           spinning = {"spinning", 1000, idle, is_waiting}, nccl = {"ncclDevKernel", 1000, idle, NULL};

static void launch(const struct kernel *kernel, uint32_t blocks, int count) {
    struct configuration configuration = {{blocks, 2, 1, 64, 1, 1, 512}, NULL, NULL, 0};
    while (count--) cuLaunchKernelEx(&configuration, kernel, NULL, NULL);
}

static void *worker(void *unused) {
    void *memory;
    cuMemAlloc_v2(&memory, 8);
    for (int i = 0; i < 25; i++) launch(&quick, 5, 1), cuMemcpyHtoD_v2(memory, &unused, 8);
    return unused;
}

static void threads(void) {
    pthread_t ids[4];
    for (int i = 0; i < 4; i++) pthread_create(&ids[i], NULL, worker, NULL);
    for (int i = 0; i < 4; i++) pthread_join(ids[i], NULL);
}

#define DRIVE(id, status, ...) mock_drive(id, status, (uint64_t[]){__VA_ARGS__})
#define OUT(value) (uint64_t) & (uint64_t){value}

/* Each kind is held for a moment in a region of its own, on top of 1000 bytes. */
static void memory(void) {
    uint32_t on_second[] = {1, 0, 1, 1}, on_host[] = {1, 0, 3, 0}, on_first[] = {1, 0, 1, 0};
    uint64_t array[] = {100, 30, 0, 2ull << 32 | 0x20};
    DRIVE(CU_ALLOCATE, 0, OUT(0x1000), 1000);
    IN("plain") DRIVE(CU_ALLOCATE, 0, OUT(0x2000), 5000000000), DRIVE(CU_FREE, 0, 0x2000), DRIVE(CU_FREE, 1, 0x2000);
    IN("refused") DRIVE(CU_ALLOCATE, 2, 0, 1ull << 50);
    IN("pinned") DRIVE(CU_PIN, 0, OUT(0x2000), 4003);
    IN("rows") DRIVE(CU_ALLOCATE_ROWS, 0, OUT(0x2000), OUT(1024), 1000, 7), DRIVE(CU_FREE, 0, 0x2000);
    IN("array") DRIVE(CU_ARRAY, 0, OUT(0x2000), (uint64_t)array), DRIVE(CU_ARRAY_DESTROY, 0, 0x2000);
    IN("host") DRIVE(CU_CREATE, 0, OUT(0x9000), 9999, (uint64_t)on_host), DRIVE(CU_RELEASE, 0, 0x9000);
    IN("elsewhere") DRIVE(CU_CREATE, 0, OUT(0x9000), 333, (uint64_t)on_second);
    IN("mapped") {
        DRIVE(CU_CREATE, 0, OUT(0x1000), 2048, (uint64_t)on_first);
        DRIVE(CU_MAP, 0, 0x4000, 2048, 0, 0x1000), DRIVE(CU_MAP, 0, 0x4800, 2048, 0, 0x1000), DRIVE(CU_RELEASE, 0, 0x1000);
        DRIVE(CU_ALLOCATE, 0, OUT(0x2000), 5), DRIVE(CU_FREE, 0, 0x2000), DRIVE(CU_UNMAP, 0, 0x4000, 4096);
    }
    IN("pool") DRIVE(CU_BORROW, 0, OUT(0x3000), 2001, 0);
    mock_call(RESET);
    IN("after") DRIVE(CU_ALLOCATE, 0, OUT(0x2000), 77);
}

static void arguments(void) {
    uint64_t copy[] = {0xd0, 0x50, 4096, 0xA5A5A5A500000001};
    struct details details = {copy, &(int){0}, NULL};
    for (int i = 0; i < 3; i++) mock_tell(RUNTIME, MEMCPY, 1, mock_begin(RUNTIME, MEMCPY, details), details);
    DRIVE(CU_BORROW, 0, OUT(0x3000), 2001, 0x77);
}

/* A profiler of the program's own, which must find the hardware free. */
static void profile(void) {
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW);
    REQUIRE(!((int (*)(uint32_t))dlsym(cupti, "cuptiActivityEnable"))(MEMSET));
    ((void (*)(int))dlsym(cupti, "mock_require_unprofiled"))(0);
}

/* A wait for the GPU that ergscope gave up holds off counting until its thread has ended. */
static void outlast_abandoned_waits(void) {
    for (int waits = 1; waits; usleep(1000)) {
        glob_t threads;
        REQUIRE(!glob("/proc/self/task/*/comm", 0, NULL, &threads));
        waits = 0;
        for (size_t i = 0; i < threads.gl_pathc; i++) {
            char name[32] = "";
            FILE *file = fopen(threads.gl_pathv[i], "r");
            if (!file) continue;
            waits += fgets(name, sizeof name, file) && !strcmp(name, "ergscope-wait\n");
            fclose(file);
        }
        globfree(&threads);
    }
}

int main(int argc, char **argv) {
    mock_call(MALLOC);
    mock_lazy_cubin = argv[1];
    for (int i = 2; i < argc; i++) {
#define STEP(name) if (!strcmp(argv[i], name))
        STEP("one") IN("first") launch(&plain, 5, 1);
        STEP("other") IN("second") launch(&plain, 5, 1);
        STEP("cycle") for (int j = 0; j < 30; j++) launch(&quick, 5, 1), launch(&quick, 50, 2), launch(&locking, 1, 1);
        STEP("tally") launch(&tally, 1, 1);
        STEP("warm") released = 1, launch(&spinning, 1, 1);
        STEP("waiter") released = 0, launch(&spinning, 1, 1), launch(&tally, 1, 1);
        STEP("nccl") launch(&nccl, 1, 3);
        STEP("capture") cuStreamBeginCapture_v2(), launch(&plain, 5, 2), cuStreamEndCapture();
        STEP("unjoined") DRIVE(CU_BEGIN_CAPTURE, 0, 0), DRIVE(CU_END_CAPTURE, 904, 0);
        STEP("destroy") DRIVE(CU_DESTROY_CONTEXT, 0, 0), mock_call(QUERY);
        STEP("graph") IN("replay") mock_launch_graph("plain", 400 << 16, 2);
        STEP("refused") launch(&plain, 0, 1);
        STEP("threads") threads();
        STEP("second") mock_use_device(1);
        STEP("reset") mock_call(RESET);
        STEP("start") mock_call(START), usleep(2000);
        STEP("stop") usleep(2000), mock_call(STOP), usleep(2000);
        STEP("profile") profile();
        STEP("memory") memory();
        STEP("arguments") arguments();
        STEP("killed") getchar(), raise(SIGKILL);
        cuCtxSynchronize();
        STEP("waiter") outlast_abandoned_waits();
    }
}
