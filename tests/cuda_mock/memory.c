/* The part of the driver that has memory and kernels with effects. Device memory is host memory. */
#include "mock.h"

#include <pthread.h>

#define MOST 64
#define CALL(id, kernel, work, ...)                                               \
    const uint64_t parameters[] = {__VA_ARGS__};                                  \
    int status = 0;                                                               \
    uint32_t correlation = mock_begin(DRIVER, id, (struct details){parameters, NULL, kernel}); \
    pthread_mutex_lock(&lock);                                                    \
    work;                                                                         \
    pthread_mutex_unlock(&lock);                                                  \
    mock_tell(DRIVER, id, 1, correlation, (struct details){parameters, &status, kernel}); \
    return status

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation { char *start; size_t bytes; int pinned; } allocations[MOST] = {{(char *)&mock_visits, 4, 0}};
static const struct kernel *waiter;
static int capturing;
size_t mock_free_bytes = 1 << 30;
unsigned mock_visits;

static struct allocation *find(const char *start, size_t bytes) {
    for (struct allocation *a = allocations; a < allocations + MOST; a++)
        if (a->start && a->start <= start && start + bytes <= a->start + a->bytes) return a;
    return NULL;
}

static int on_device(const void *start, size_t bytes) { return find(start, bytes) && !find(start, bytes)->pinned; }

static int allocate(void **address, size_t bytes, int pinned) {
    REQUIRE(!capturing && bytes);
    if (bytes > mock_free_bytes) return 2;
    struct allocation *a = allocations;
    while (a->start) REQUIRE(++a < allocations + MOST);
    *a = (struct allocation){*address = calloc(bytes, 1), bytes, pinned};
    return mock_free_bytes -= bytes, 0;
}

static void release(void *address) {
    struct allocation *a = find(address, 1);
    REQUIRE(a && a->start == address && !(waiter && waiter->waits()));
    mock_free_bytes += a->bytes, a->start = NULL;
    free(address);
}

static void copy(void *to, const void *from, size_t bytes, uint32_t direction, uint32_t correlation) {
    REQUIRE((direction == 2 || on_device(to, bytes)) && (direction == 1 || on_device(from, bytes)));
    memcpy(to, from, bytes);
    mock_queue((struct work){.kind = COPY, .direction = direction, .correlation = correlation, .bytes = bytes}, 100000);
}

static void load_lazily(void);

static void run(const struct kernel *kernel, void **arguments, uint32_t correlation, const uint32_t *size) {
    struct work work = {.kind = KERNEL, .correlation = correlation, .name = kernel->name, .waits = !!kernel->waits};
    load_lazily();
    memcpy(work.size, size, sizeof work.size);
    if (capturing || !(work.blocks = size[0] * size[1] * size[2])) return;
    if (kernel->waits) waiter = kernel;
    kernel->run(arguments);
    mock_queue(work, kernel->ns);
}

int mock_is_idle(void) { return mock_is_drained() && !capturing && !(waiter && waiter->waits()); }

/* `cool` needs its cluster size (4), and only the program's stream may signal the program's event (7). */
static void check(const struct configuration *c, const struct kernel *kernel) {
    if (!strcmp(kernel->name, "cool")) REQUIRE(c->count == (c->stream ? 2 : 1) && c->attributes[c->count - 1].id == 4);
}

#define WORD(value) (uint64_t)(value)
int cuMemAlloc_v2(void **address, size_t bytes) { CALL(CU_ALLOCATE, NULL, status = allocate(address, bytes, 0), WORD(address), bytes); }
int cuMemHostAlloc(void **address, size_t bytes) { CALL(CU_PIN, NULL, status = allocate(address, bytes, 1), WORD(address), bytes); }
int cuMemFree_v2(void *address) { CALL(CU_FREE, NULL, release(address), WORD(address)); }
int cuMemcpyDtoDAsync_v2(void *to, void *from, size_t bytes) { CALL(CU_COPY, NULL, copy(to, from, bytes, 8, correlation), 0); }
int cuMemcpyHtoD_v2(void *to, void *from, size_t bytes) { CALL(CU_UPLOAD, NULL, copy(to, from, bytes, 1, correlation), 0); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t bytes) { CALL(CU_DOWNLOAD, NULL, copy(to, from, bytes, 2, correlation), 0); }
int cuEventElapsedTime(void) { CALL(CU_ELAPSED, NULL, , 0); }
int cuIpcGetMemHandle(void) { CALL(CU_EXPORT, NULL, , 0); }
int cuStreamBeginCapture_v2(void) { CALL(CU_BEGIN_CAPTURE, NULL, capturing = 1, 0); }
int cuStreamEndCapture(void) { CALL(CU_END_CAPTURE, NULL, capturing = 0, 0); }

int cuLaunchKernelEx(const struct configuration *c, const struct kernel *kernel, void **arguments, void **extra) {
    CALL(CU_LAUNCH_EX, kernel->name, (check(c, kernel), run(kernel, arguments, correlation, c->size), status = !c->size[0]), WORD(c), WORD(kernel), WORD(arguments), WORD(extra));
}

/* The runtime's call and the driver's inside it share one id. */
void mock_launch_kernel(const struct kernel *kernel, void **arguments) {
    struct { const void *function; uint32_t size[7]; void *stream, *arguments, *extra; } parameters = {kernel, {1, 1, 1, 64, 1, 1, 0}, NULL, arguments, NULL};
    struct details details = {&parameters, &(int){0}, kernel->name}, none = {0};
    uint32_t correlation = mock_begin(RUNTIME, LAUNCH, none);
    mock_tell(DRIVER, CU_LAUNCH, 0, correlation, details);
    pthread_mutex_lock(&lock);
    run(kernel, arguments, correlation, parameters.size);
    pthread_mutex_unlock(&lock);
    mock_tell(DRIVER, CU_LAUNCH, 1, correlation, details);
    mock_tell(RUNTIME, LAUNCH, 1, correlation, none);
}

int cuCtxSynchronize(void) {
    uint32_t correlation = mock_begin(DRIVER, CU_SYNCHRONIZE, (struct details){0});
    REQUIRE(!capturing);
    while (waiter && waiter->waits()) nanosleep(&(struct timespec){0, 1000000}, NULL);
    mock_await_queue();
    return mock_tell(DRIVER, CU_SYNCHRONIZE, 1, correlation, (struct details){0}), 0;
}

const char *mock_lazy_cubin;

static void load_lazy_cubin(void) {
    if (mock_lazy_cubin) mock_load(mock_lazy_cubin);
}

/* No thread gets a function before its code is loaded. */
static void load_lazily(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_lazy_cubin);
}

void mock_load(const char *cubin) {
    static char code[1 << 16];
    FILE *file = fopen(cubin, "rb");
    REQUIRE(file);
    size_t bytes = fread(code, 1, sizeof code, file);
    if (mock_observer) mock_observer->module(code, bytes);
    memset(code, 0, sizeof code);
}

/* ---- what only ergscope asks ---- */

static void compare(void **arguments) {
    struct { void *live, *copy; uint64_t bytes, changed; } *rows = *(void **)arguments[0];
    for (size_t i = 0; on_device(rows, (i + 1) * sizeof *rows); i++) {
        REQUIRE(on_device(rows[i].live, rows[i].bytes) && on_device(rows[i].copy, rows[i].bytes));
        rows[i].changed |= memcmp(rows[i].live, rows[i].copy, rows[i].bytes) != 0;
    }
}

int cuCtxSetCurrent(void *context) { return mock_ordinal(context) < 0; }
int cuCtxGetDevice(int *device) { return *device = 100, 0; }
int cuDeviceGetAttribute(int *value) { return *value = 0; }
int cuPointerGetAttribute(void *value, int attribute, void *pointer) { return !(value && attribute == 2 && find(pointer, 1)); }
int cuModuleLoadData(void **module, char *code) { return !strstr(*module = code, ".entry ergscope_compare"); }
int cuModuleUnload(void *module) { return !module; }
int cuKernelGetFunction(char **function, char *kernel) { return load_lazily(), *function = kernel + 1, 0; }
int cuFuncGetModule(void **module, size_t function) { return function % 2 ? *module = &lock, 0 : 400; }

/* Every kernel takes a pointer, a step and a structure of two words. */
int cuFuncGetParamInfo(size_t function, size_t index, size_t *offset, size_t *bytes) {
    if (function % 2 == 0 || index > 2) return 1;
    return *offset = 8 * index, *bytes = (size_t[]){8, 4, 16}[index], 0;
}

int cuModuleGetFunction(const struct kernel **function, const char *module, const char *name) {
    static const struct kernel comparison = {"ergscope_compare", 100000, compare, NULL};
    return *function = &comparison, !strstr(module, name);
}

int cuModuleGetGlobal_v2(void **address, size_t *bytes, void *module, const char *name) {
    REQUIRE(module == &lock && (!strcmp(name, "visits") || !strcmp(name, "$str")));
    return *address = &mock_visits, *bytes = sizeof mock_visits, 0;
}
