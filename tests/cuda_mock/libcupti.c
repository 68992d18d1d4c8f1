/* CUPTI as it behaves on a GPU: one subscriber, the last buffer callbacks win, and a plain flush
 * keeps back buffers with unfinished work. Fields that ergscope should not read hold rubbish.
 *   MOCK_CUPTI    the version (130001)
 *   MOCK_DROP     a kernel whose records are dropped */
#include "mock.h"

#include <errno.h>
#include <pthread.h>

static const char *const names[4][CALL_IDS] = {
    [DRIVER] = {[CU_LAUNCH] = "cuLaunchKernel", [CU_GET_CONTEXT] = "cuCtxGetCurrent", [CU_SYNCHRONIZE] = "cuCtxSynchronize",
                [CU_ALLOCATE] = "cuMemAlloc_v2", [CU_FREE] = "cuMemFree_v2", [CU_PIN] = "cuMemHostAlloc",
                [CU_COPY] = "cuMemcpyDtoDAsync_v2", [CU_UPLOAD] = "cuMemcpyHtoD_v2", [CU_DOWNLOAD] = "cuMemcpyDtoH_v2",
                [CU_GRAPH_LAUNCH] = "cuGraphLaunch", [CU_ELAPSED] = "cuEventElapsedTime_v2",
                [CU_ALLOCATE_ROWS] = "cuMemAllocPitch_v2", [CU_ARRAY] = "cuArray3DCreate_v2", [CU_ARRAY_DESTROY] = "cuArrayDestroy",
                [CU_BORROW] = "cuMemAllocAsync", [CU_CREATE] = "cuMemCreate", [CU_RELEASE] = "cuMemRelease",
                [CU_MAP] = "cuMemMap", [CU_UNMAP] = "cuMemUnmap", [CU_DESTROY_CONTEXT] = "cuCtxDestroy_v2",
                [CU_EXPORT] = "cuIpcGetMemHandle", [CU_LAUNCH_EX] = "cuLaunchKernelEx",
                [CU_BEGIN_CAPTURE] = "cuStreamBeginCapture_v2", [CU_END_CAPTURE] = "cuStreamEndCapture"},
    [RUNTIME] = {[LAST_ERROR] = "cudaGetLastError_v3020", [MALLOC] = "cudaMalloc_v3020", [MEMCPY] = "cudaMemcpy_v3020",
                 [SET] = "cudaMemset_v3020", [QUERY] = "cudaEventQuery_v3020", [MEMCPY_PEER] = "cudaMemcpyPeer_v4000",
                 [RESET] = "cudaDeviceReset_v3020", [SYNCHRONIZE] = "cudaDeviceSynchronize_v3020",
                 [START] = "cudaProfilerStart_v4000", [STOP] = "cudaProfilerStop_v4000",
                 [LAUNCH] = "cudaLaunchKernel_ptsz_v7000", [GRAPH_LAUNCH] = "cudaGraphLaunch_v10000"}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static on_call *subscriber;
static on_request *request;
static on_filled *filled;
static char wanted_calls[4][CALL_IDS], wanted_kinds[64];
static const char *to_drop;
static size_t dropped;
static int was_reset, is_forked;
static struct buffer { uint8_t *start; size_t size, used; uint64_t last_end; struct buffer *next; } *oldest, *newest;

static size_t size_of(uint32_t kind) { return kind == KERNEL || kind == SERIAL_KERNEL ? 216 : kind == MEMSET ? 88 : 96; }
#define FIELD(type, record, offset) (*(type *)((record) + (offset)))

static void erase_times(struct buffer *b, uint64_t after) {
    for (uint8_t *r = b->start; r < b->start + b->used; r += size_of(FIELD(uint32_t, r, 0)))
        if (FIELD(uint64_t, r, 24) > after) FIELD(uint64_t, r, 16) = FIELD(uint64_t, r, 24) = 0;
}

static void hand_back(int forced, const struct buffer *keep) {
    while (oldest && oldest != keep && (forced || oldest->last_end <= wall_ns())) {
        struct buffer *b = oldest;
        if (!(oldest = b->next)) newest = NULL;
        erase_times(b, wall_ns());
        filled(NULL, 0, b->start, b->size, b->used);
        free(b);
    }
}

static uint8_t *reserve(size_t size) {
    if (!newest || newest->used + size > newest->size) {
        struct buffer fresh = {0};
        size_t most = 1;
        request(&fresh.start, &fresh.size, &most);
        REQUIRE(fresh.start && (uintptr_t)fresh.start % 8 == 0 && fresh.size >= size && most == 0);
        memset(fresh.start, 0xA5, fresh.size);
        newest = *(newest ? &newest->next : &oldest) = memcpy(malloc(sizeof fresh), &fresh, sizeof fresh);
        hand_back(0, newest);
    }
    newest->used += size;
    return newest->start + newest->used - size;
}

static void record(const struct work *w) {
    pthread_mutex_lock(&lock);
    if (w->name && to_drop && !strcmp(w->name, to_drop)) {
        __atomic_add_fetch(&dropped, 1, __ATOMIC_RELAXED);
    } else if (wanted_kinds[w->kind]) {
        uint8_t *r = reserve(size_of(w->kind));
        int kernel = w->kind == KERNEL || w->kind == SERIAL_KERNEL;
        FIELD(uint32_t, r, 0) = w->kind;
        FIELD(uint64_t, r, 16) = w->start;
        FIELD(uint64_t, r, 24) = w->end;
        FIELD(uint32_t, r, kernel ? 40 : 32) = w->device;
        FIELD(uint32_t, r, kernel ? 48 : 40) = 7;
        FIELD(uint32_t, r, kernel ? 92 : w->kind == PEER_COPY ? 60 : 44) = w->correlation;
        if (kernel) {
            FIELD(const char *, r, 104) = w->name;
            memcpy(r + 52, w->size, 24);
            FIELD(uint16_t, r, 6) = 40, FIELD(uint32_t, r, 76) = 100, FIELD(uint32_t, r, 80) = w->size[6], FIELD(uint32_t, r, 84) = 0;
        } else {
            r[4] = w->direction, FIELD(uint64_t, r, 8) = w->bytes;
        }
        if (w->end > newest->last_end) newest->last_end = w->end;
    }
    pthread_mutex_unlock(&lock);
}

/* A counted kernel comes with one of CUPTI's own, and its launch waits for it. */
static void see_work(const struct work *real) {
    if (is_forked) return;
    struct work w = *real;
    int is_counted = mock_profile(&w, wanted_kinds[KERNEL]);
    if (w.kind == KERNEL && wanted_kinds[SERIAL_KERNEL]) {
        REQUIRE(is_counted); /* others would be serialised */
        w.kind = SERIAL_KERNEL;
    }
    if (is_counted) {
        record(&(struct work){w.kind, .device = w.device, w.correlation, w.start, w.start, .name = "WaitNs"});
        mock_await_queue();
    }
    record(&w);
}

static void see_context(uint32_t event, uint32_t ordinal) {
    const void *resource[] = {&mock_contexts[ordinal], NULL, NULL};
    if (event == CONTEXT_CREATED) was_reset = 0;
    if (subscriber && wanted_calls[RESOURCE][event]) subscriber(NULL, RESOURCE, event, resource);
    if (event == CONTEXT_ENDS) mock_require_unprofiled(ordinal);
}

static void see_call(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, struct details details) {
    struct { uint32_t site; const char *name; struct details details; void *context; uint64_t rubbish[2]; uint32_t correlation; } data;
    memset(&data, 0xA5, sizeof data);
    data.site = site, data.name = names[domain][id], data.correlation = correlation;
    data.details = details, data.context = &mock_contexts[mock_device];
    on_call *callback = subscriber;
    if (was_reset && id == LAUNCH) REQUIRE(!wanted_calls[domain][id]); /* the real driver crashes */
    if (callback && wanted_calls[domain][id]) callback(NULL, domain, id, &data);
}

static void see_module(const void *code, size_t bytes) {
    struct { uint32_t id; size_t bytes; const void *code; } module = {1, bytes, code};
    const void *resource[] = {mock_contexts, NULL, &module};
    if (subscriber && wanted_calls[RESOURCE][MODULE_LOADED]) subscriber(NULL, RESOURCE, MODULE_LOADED, resource);
}

static void see_reset(void) {
    pthread_mutex_lock(&lock);
    for (struct buffer *b = oldest; b; b = b->next) erase_times(b, 0);
    was_reset = 1;
    pthread_mutex_unlock(&lock);
}

/* A child's calls are heard, but it has no GPU. */
static void in_child(void) { is_forked = 1; }

static void observe(void) {
    static const struct observer observer = {see_call, see_context, see_module, see_work, see_reset};
    if (!mock_observer) pthread_atfork(NULL, NULL, in_child);
    to_drop = getenv("MOCK_DROP");
    mock_observer = &observer;
}

int cuptiGetVersion(uint32_t *version) { return *version = atoi(getenv("MOCK_CUPTI") ?: "130001"), 0; }
int cuptiGetDeviceId(void *context, int *ordinal) { return (*ordinal = mock_ordinal(context)) < 0; }
int cuptiGetTimestamp(uint64_t *now) { return *now = wall_ns(), 0; }
int cuptiGetResultString(int status, const char **text) { return *text = status ? "CUPTI_ERROR" : "CUPTI_SUCCESS", 0; }

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) {
    return id < CALL_IDS && names[domain][id] ? *name = names[domain][id], 0 : 1;
}

int cuptiSubscribe(void **handle, on_call *callback, void *user) {
    REQUIRE(callback && !user);
    if (subscriber) return 39;
    observe();
    *handle = subscriber = callback;
    return 0;
}

int cuptiUnsubscribe(void *handle) {
    REQUIRE(handle && handle == subscriber);
    subscriber = NULL;
    memset(wanted_calls, 0, sizeof wanted_calls);
    return 0;
}

int cuptiEnableCallback(uint32_t on, void *handle, uint32_t domain, uint32_t id) {
    REQUIRE(handle == subscriber && id < CALL_IDS && (names[domain][id] || domain == RESOURCE));
    return wanted_calls[domain][id] = on, 0;
}

int cuptiActivityRegisterCallbacks(on_request *new_request, on_filled *new_filled) {
    REQUIRE(new_request && new_filled && !oldest);
    observe();
    request = new_request, filled = new_filled;
    return 0;
}

int cuptiActivityEnable(uint32_t kind) {
    REQUIRE(!wanted_kinds[kind == KERNEL ? SERIAL_KERNEL : kind == SERIAL_KERNEL ? KERNEL : 0]);
    REQUIRE(kind == KERNEL || kind == SERIAL_KERNEL || kind == COPY || kind == MEMSET || kind == PEER_COPY);
    return wanted_kinds[kind] = 1, 0;
}

int cuptiActivityDisable(uint32_t kind) { return wanted_kinds[kind] = 0; }

/* Records that are still waiting would be stamped with the new clock. */
int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void)) {
    REQUIRE(clock && !oldest && !wanted_kinds[KERNEL]);
    return 0;
}

int cuptiActivityFlushAll(uint32_t forced) {
    pthread_mutex_lock(&lock);
    hand_back(forced, NULL);
    pthread_mutex_unlock(&lock);
    errno = EINTR;
    return 0;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, uint8_t **record) {
    *record = *record ? *record + size_of(FIELD(uint32_t, *record, 0)) : buffer;
    return *record < buffer + used ? 0 : 12;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
    REQUIRE(!context && !stream);
    return *count = __atomic_exchange_n(&dropped, 0, __ATOMIC_RELAXED), 0;
}
