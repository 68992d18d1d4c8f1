/* A driver and runtime in one. Work only takes time, on one queue. */
#include "mock.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

const struct observer *mock_observer;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t busy_until;
static uint32_t last_correlation;
uint32_t mock_device;
char mock_contexts[2]; /* whether each device has one */
static int initialised;

/* As if CUDA_VISIBLE_DEVICES had picked these two. */
static const char *const addresses[] = {"0000:A5:00.0", "0000:25:00.0"};

int cuDriverGetVersion(int *version) { return *version = atoi(getenv("MOCK_DRIVER") ?: "13000"), 0; }
int cuDeviceGetCount(int *count) { return *count = 2, initialised ? 0 : 3; }
int cuDeviceGet(int *handle, int ordinal) { return *handle = 100 + ordinal, initialised ? 0 : 3; }
int cuDeviceGetPCIBusId(char *text, int size, int handle) {
    REQUIRE(handle == 100 || handle == 101);
    return snprintf(text, size, "%s", addresses[handle - 100]) >= size;
}

int cuDeviceGetName(char *text, int size, int handle) { return snprintf(text, size, "Stand-in H100") >= size || handle < 100; }
int cuInit(unsigned flags) { return initialised = 1, flags; }

static void initialise(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (path) {
        void *tool = dlopen(path, RTLD_NOW);
        REQUIRE(tool);
        int (*inject)(void) = dlsym(tool, "InitializeInjection");
        REQUIRE(inject && inject() == 1);
        REQUIRE(!dlerror());
        dlclose(tool);
        /* The call that started the driver returns without having been seen to enter. */
        if (mock_observer) mock_observer->call(RUNTIME, MALLOC, 1, 0, (struct details){0});
    }
    initialised = 1;
}

void mock_tell(uint32_t domain, uint32_t id, uint32_t site, uint32_t correlation, struct details details) {
    char *context = &mock_contexts[mock_device];
    if (domain == DRIVER && !*context && !__atomic_exchange_n(context, 1, __ATOMIC_SEQ_CST)) {
        if (mock_observer) mock_observer->context(CONTEXT_CREATED, mock_device);
    }
    errno = EDOM;
    if (mock_observer) mock_observer->call(domain, id, site, correlation, details);
    REQUIRE(errno == EDOM);
}

uint32_t mock_begin(uint32_t domain, uint32_t id, struct details details) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    uint32_t correlation = __atomic_add_fetch(&last_correlation, 1, __ATOMIC_RELAXED);
    mock_tell(domain, id, 0, correlation, details);
    return correlation;
}

#define tell(...) mock_tell(__VA_ARGS__, (struct details){0})
#define begin(...) mock_begin(__VA_ARGS__, (struct details){0})

void mock_await_queue(void) {
    uint64_t until = __atomic_load_n(&busy_until, __ATOMIC_RELAXED);
    while (wall_ns() < until) nanosleep(&(struct timespec){0, 200000}, NULL);
}

void mock_queue(struct work work, uint64_t ns) {
    pthread_mutex_lock(&lock);
    uint64_t now = wall_ns();
    work.device = mock_device;
    work.start = now > busy_until ? now : busy_until;
    work.end = busy_until = work.start + ns;
    pthread_mutex_unlock(&lock);
    if (mock_observer) mock_observer->work(&work);
}

void mock_use_device(uint32_t ordinal) { mock_device = ordinal; }
int mock_is_drained(void) { return __atomic_load_n(&busy_until, __ATOMIC_RELAXED) <= wall_ns(); }

int mock_ordinal(const void *context) {
    size_t ordinal = (const char *)context - mock_contexts;
    return ordinal < 2 && mock_contexts[ordinal] ? (int)ordinal : -1;
}

/* A call of the driver that does nothing. */
void mock_drive(uint32_t id, int status, const uint64_t *parameters) {
    uint32_t correlation = mock_begin(DRIVER, id, (struct details){parameters, NULL, NULL});
    mock_tell(DRIVER, id, 1, correlation, (struct details){parameters, &status, NULL});
}

void mock_call(uint32_t id) {
    uint32_t correlation = begin(RUNTIME, id);
    if (id == SYNCHRONIZE) {
        tell(DRIVER, CU_SYNCHRONIZE, 0, correlation);
        mock_await_queue();
        tell(DRIVER, CU_SYNCHRONIZE, 1, correlation);
    }
    if (id == RESET && mock_observer) mock_observer->context(CONTEXT_ENDS, mock_device), mock_observer->reset();
    if (id == RESET) mock_contexts[mock_device] = 0;
    tell(RUNTIME, id, 1, correlation);
}

void mock_launch(const char *name, uint64_t ns) {
    uint32_t correlation = begin(RUNTIME, LAUNCH);
    tell(DRIVER, CU_LAUNCH, 0, correlation);
    mock_queue((struct work){.kind = KERNEL, .correlation = correlation, .name = name}, ns);
    tell(DRIVER, CU_LAUNCH, 1, correlation);
    tell(RUNTIME, LAUNCH, 1, correlation);
}

void mock_launch_through_driver(const char *name, uint64_t ns) {
    tell(DRIVER, CU_GET_CONTEXT, 1, begin(DRIVER, CU_GET_CONTEXT));
    uint32_t correlation = begin(DRIVER, CU_LAUNCH);
    mock_queue((struct work){.kind = KERNEL, .correlation = correlation, .name = name}, ns);
    tell(DRIVER, CU_LAUNCH, 1, correlation);
}

void mock_launch_graph(const char *name, uint64_t ns, int kernels) {
    uint32_t correlation = begin(RUNTIME, GRAPH_LAUNCH);
    tell(DRIVER, CU_GRAPH_LAUNCH, 0, correlation);
    while (kernels--) mock_queue((struct work){.kind = KERNEL, .correlation = correlation, .name = name}, ns);
    tell(DRIVER, CU_GRAPH_LAUNCH, 1, correlation);
    tell(RUNTIME, GRAPH_LAUNCH, 1, correlation);
}

void mock_transfer(uint32_t id, uint32_t kind, uint32_t direction, uint64_t bytes) {
    uint32_t correlation = begin(RUNTIME, id);
    mock_queue((struct work){.kind = kind, .direction = direction, .correlation = correlation, .bytes = bytes}, 1000);
    tell(RUNTIME, id, 1, correlation);
}
