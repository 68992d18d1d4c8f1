/* What the stand-ins for libcuda and libcupti and their test program share. Numbers and layouts are
 * those of NVIDIA's headers. A broken rule aborts the program. */
#pragma once
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(rule) \
    do { if (!(rule)) { fprintf(stderr, "%s:%d: broken rule: %s\n", __FILE__, __LINE__, #rule); abort(); } } while (0)

enum { DRIVER = 1, RUNTIME = 2, RESOURCE = 3, CONTEXT_CREATED = 1, CONTEXT_ENDS = 2, MODULE_LOADED = 6 };
enum { COPY = 1, MEMSET = 2, SERIAL_KERNEL = 3, KERNEL = 10, PEER_COPY = 22 };
enum { CU_LAUNCH = 307, CU_GET_CONTEXT = 304, CU_SYNCHRONIZE = 17, CU_ALLOCATE = 243, CU_FREE = 245, CU_PIN = 39,
       CU_COPY = 281, CU_UPLOAD = 276, CU_DOWNLOAD = 278, CU_EXPORT = 336, CU_LAUNCH_EX = 652, CU_BEGIN_CAPTURE = 517,
       CU_ELAPSED = 140, CU_END_CAPTURE = 505, CU_GRAPH_LAUNCH = 514, CU_ALLOCATE_ROWS = 244, CU_ARRAY = 274,
       CU_ARRAY_DESTROY = 89, CU_BORROW = 598, CU_CREATE = 549, CU_RELEASE = 550, CU_MAP = 551, CU_UNMAP = 552,
       CU_DESTROY_CONTEXT = 322, CALL_IDS = 1024 };
enum { LAST_ERROR = 10, MALLOC = 20, MEMCPY = 31, SET = 49, QUERY = 139, MEMCPY_PEER = 160, RESET = 164,
       SYNCHRONIZE = 165, START = 169, STOP = 170, LAUNCH = 211, GRAPH_LAUNCH = 311 };

struct work { uint32_t kind, direction, device, correlation; uint64_t start, end, bytes; const char *name; uint32_t size[7], blocks, waits; };

/* What CUPTI passes on of a call, beyond its id. */
struct details { const void *parameters; const int *status; const char *kernel; };

/* How the driver tells CUPTI what happens. */
struct observer {
    void (*call)(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, struct details);
    void (*context)(uint32_t event, uint32_t ordinal);
    void (*module)(const void *code, size_t bytes);
    void (*work)(const struct work *);
    void (*reset)(void);
};
extern const struct observer *mock_observer;

static inline uint64_t wall_ns(void) {
    struct timespec t;
    clock_gettime(CLOCK_REALTIME, &t);
    return t.tv_sec * 1000000000ull + t.tv_nsec;
}

/* A kernel with effects: `run` is called as it is queued. `waits` keeps the queue busy while it is true. */
struct kernel { const char *name; uint64_t ns; void (*run)(void **arguments); int (*waits)(void); };
struct configuration { uint32_t size[7]; void *stream; const struct attribute { uint32_t id; uint64_t value[8]; } *attributes; uint32_t count; };

uint32_t mock_begin(uint32_t domain, uint32_t id, struct details);
void mock_tell(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, struct details);
void mock_queue(struct work, uint64_t ns);
void mock_await_queue(void);
void mock_load(const char *cubin);
void mock_drive(uint32_t id, int status, const uint64_t *parameters);
int mock_is_idle(void), mock_is_drained(void), mock_ordinal(const void *context);
int mock_profile(const struct work *, int is_instrumented);
void mock_require_unprofiled(int ordinal);
extern const char *mock_lazy_cubin;
extern char mock_contexts[2];
extern uint32_t mock_device;
extern size_t mock_free_bytes;
extern unsigned mock_visits;

int cuMemAlloc_v2(void **address, size_t bytes), cuMemFree_v2(void *address), cuMemHostAlloc(void **address, size_t bytes);
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes);
int cuEventElapsedTime(void), cuIpcGetMemHandle(void), cuStreamBeginCapture_v2(void), cuStreamEndCapture(void), cuCtxSynchronize(void);
int cuLaunchKernelEx(const struct configuration *, const struct kernel *, void **arguments, void **extra);
void mock_launch_kernel(const struct kernel *, void **arguments);

void mock_call(uint32_t id);
void mock_use_device(uint32_t ordinal);
void mock_launch(const char *name, uint64_t ns);
void mock_launch_through_driver(const char *name, uint64_t ns);
void mock_launch_graph(const char *name, uint64_t ns, int kernels);
void mock_transfer(uint32_t id, uint32_t kind, uint32_t direction, uint64_t bytes);

typedef void on_call(void *, uint32_t domain, uint32_t id, const void *data);
typedef void on_request(uint8_t **buffer, size_t *size, size_t *most);
typedef void on_filled(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
