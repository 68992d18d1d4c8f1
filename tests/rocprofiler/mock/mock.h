/* The part of rocprofiler-sdk's interface that the mocks implement, in version MAJOR.MINOR. */
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HSA_CORE = 1, HSA_AMD = 2, HIP_API = 5, CODE_OBJECT = 10, DISPATCH = 12, CALLBACK_KINDS };
enum { COPY = 10, KERNEL = 11, RECORD_KINDS };
enum { BEGIN = 1, END = 2, LOSSLESS = 2 };

typedef struct {
    uint64_t context, thread, internal, external;
#if MAJOR > 0
    uint64_t ancestor;
#endif
    uint32_t kind, operation, phase;
    void *payload;
} Event;

typedef struct {
    uint32_t category, kind;
    void *payload;
} Header;

typedef struct {
    uint64_t size;
    int (*initialize)(void *, void *);
    void (*finalize)(void *);
    void *data;
} Client;

typedef Client *Configure(uint32_t version, const char *text, uint32_t priority, void *id);
typedef void OnEvent(Event, uint64_t *kept, void *);
typedef void OnRecords(uint64_t context, uint64_t buffer, Header **, size_t, void *, uint64_t dropped);
typedef int OnRequest(uint64_t thread, uint64_t context, uint32_t kind, uint32_t operation, uint64_t internal,
                      uint64_t *external, void *);

int rocprofiler_force_configure(Configure *);
int rocprofiler_create_context(uint64_t *), rocprofiler_start_context(uint64_t), rocprofiler_flush_buffer(uint64_t);
int rocprofiler_create_buffer(uint64_t, size_t bytes, size_t watermark, int policy, OnRecords *, void *, uint64_t *);
int rocprofiler_configure_buffer_tracing_service(uint64_t, uint32_t kind, const uint32_t *, size_t, uint64_t buffer);
int rocprofiler_configure_callback_tracing_service(uint64_t, uint32_t kind, const uint32_t *, size_t, OnEvent *, void *);
int rocprofiler_configure_external_correlation_id_request_service(uint64_t, const uint32_t *, size_t, OnRequest *, void *);
int rocprofiler_configure_callback_dispatch_counting_service(uint64_t, void *choose, void *, void *deliver, void *);
int rocprofiler_configure_pc_sampling_service(uint64_t, uint64_t agent, int method, int unit, uint64_t interval,
                                              uint64_t buffer, int flags);
int rocprofiler_register_library_api_table(const char *, void *import, uint32_t, void **tables, uint64_t, void *id);

/* The rest is between the mocks. */

/* In version 1.2, HIP's ids outgrow the SDK's filters. */
enum { GET_LAST_ERROR = 3, MALLOC = 7, LAUNCH = 214, GRAPH_LAUNCH, MEMCPY, MEMCPY_2D, MEMCPY_3D, MEMSET_D32, UNLOAD,
       FREE, RESET, MEM_CREATE, PROFILER_START, PROFILER_STOP, QUERY = MAJOR == 1 && MINOR >= 2 ? 516 : 400, HIP_CALLS };
#define HIP_NAMES {                                                                                           \
    [GET_LAST_ERROR] = "hipGetLastError", [MALLOC] = "hipMalloc", [LAUNCH] = "hipLaunchKernel_spt",           \
    [GRAPH_LAUNCH] = "hipGraphLaunch", [MEMCPY] = "hipMemcpyAsync", [MEMCPY_2D] = "hipMemcpy2D",              \
    [MEMCPY_3D] = "hipMemcpy3D", [MEMSET_D32] = "hipMemsetD32", [UNLOAD] = "hipModuleUnload",                 \
    [FREE] = "hipFree", [RESET] = "hipDeviceReset", [MEM_CREATE] = "hipMemCreate", [QUERY] = "hipStreamQuery", \
    [PROFILER_START] = "hipProfilerStart", [PROFILER_STOP] = "hipProfilerStop"}
enum { SIGNAL_STORE = 1, SIGNAL_LOAD, ASYNC_COPY, POOL_ALLOCATE, POOL_FREE };

/* The handles of a CPU and two GPUs, a gfx90a and a gfx942, which are nodes 0, 4 and 6 of the driver. */
enum { CPU = 900, GPU_A, GPU_B };

/* A kernel with a code object of its own. Each launch gives 10 PC samples at `hot` and 2 at `cold`. */
typedef struct {
    const char *name, *uri;
    const void *file;
    uint64_t agent, file_bytes, hot, cold;
} Code;

/* What stands for a runtime's table. The SDK fills it in. */
typedef struct {
    void (*call)(uint32_t kind, uint32_t operation, const uint64_t arguments[7], void (*body)(const uint64_t *));
    /* Says whether the SDK put packets around it. The kernel has `ns` by 2 threads, in blocks of 64 by 2. */
    int (*dispatch)(uint64_t agent, uint64_t queue, uint64_t symbol, uint64_t ns);
    void (*copy)(uint64_t to, uint64_t from, uint64_t bytes);
    uint64_t (*load)(Code);
    void (*unload)(uint64_t symbol);
} Table;

/* Whether the test asks for this misbehaviour. */
static inline int fault(const char *name) {
    const char *asked = getenv("MOCK_FAULT");
    return asked && !strcmp(asked, name);
}

/* For what makes the real library abort, hang or complain on the program's stderr. */
#define REQUIRE(condition) \
    do { if (!(condition)) fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), abort(); } while (0)
