/* rocprofiler-sdk's registration and set-up, which refuses what the real one refuses. */
#define _GNU_SOURCE
#include "sdk.h"

#include <dlfcn.h>

Context contexts[CONTEXTS];
int context_count, state;
atomic_int is_finalizing, is_finalized, hsa_runs;
static int client_count;
static Configure *configures[4];
static Client *clients[4];

static void add_client(Configure *configure) {
    for (int i = 0; i < client_count; i++)
        if (configures[i] == configure) return;
    if (configure) configures[client_count++] = configure;
}

static void finalize(void) {
    is_finalizing = 1;
    unload_everything();
    for (int i = 0; i < context_count; i++) contexts[i].is_active = 0;
    for (int i = 0; i < client_count; i++)
        if (clients[i]) clients[i]->finalize(clients[i]->data);
    is_finalized = 1;
}

static void initialize(void) {
    state = -1;
    atexit(finalize);
    char *list = strdup(getenv("ROCP_TOOL_LIBRARIES") ?: "");
    /* Of a list, what follows the last colon is lost. */
    if (strchr(list, ':')) *strrchr(list, ':') = 0;
    for (char *file = strtok(list, ":"); file; file = strtok(NULL, ":")) {
        void *tool = dlopen(file, RTLD_LOCAL | RTLD_LAZY);
        REQUIRE(tool && dlsym(tool, "rocprofiler_configure"));
        add_client(dlsym(tool, "rocprofiler_configure"));
    }
    add_client(dlsym(dlopen(NULL, RTLD_LAZY), "rocprofiler_configure"));
    for (int i = 0; i < client_count; i++) {
        uint64_t id[2 + MAJOR] = {0};
        clients[i] = configures[i](10000 * MAJOR + 100 * MINOR, "mock", i, id);
        REQUIRE(!clients[i] || clients[i]->size == sizeof(Client));
    }
    for (int i = 0; i < client_count; i++)
        if (clients[i]) clients[i]->initialize(NULL, clients[i]->data);
    state = 1;
}

int rocprofiler_force_configure(Configure *configure) {
    if (state) return LOCKED;
    setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
    add_client(configure);
    initialize();
    return 0;
}

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables, uint64_t count) {
    if (!state) initialize();
    hsa_runs |= !strcmp(name, "hsa");
    *(Table *)*tables = tracing;
    return 0;
}

int rocprofiler_is_initialized(int *answer) { return *answer = state, 0; }
int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch) {
    return *major = MAJOR, *minor = MINOR, *patch = 0;
}

int rocprofiler_query_available_agents(int version, int (*visit)(int, const void **, size_t, void *), size_t size,
                                       void *data) {
    static uint32_t agents[3][MAJOR || MINOR > 5 ? 76 : 74];
    if (version != 1) return INVALID;
    if (size > sizeof *agents) return BAD_ABI;
    for (int i = 0; i < 3; i++) {
        memset(agents[i], 0x55, sizeof *agents);
        memcpy(agents[i], (uint64_t[]){fault("short-agent") ? 272 : sizeof *agents, CPU + i}, 16);
        agents[i][16 / 4] = i ? 2 : 1;
        memcpy(agents[i] + 248 / 4, (const char *[]){"EPYC", "gfx90a", "gfx942"} + i, 8);
        agents[i][292 / 4] = CPU + i == GPU_A && fault("a-is-hidden") ? 0 : 15;
        agents[i][280 / 4] = i ? 2 + 2 * i : 0;
    }
    return visit(1, (const void *[]){agents[0], agents[1], agents[2]}, 3, data);
}

static const char *const NAMES[HIP_API + 1][HIP_CALLS] = {
    [HSA_CORE] = {[SIGNAL_STORE] = "hsa_signal_store_screlease", [SIGNAL_LOAD] = "hsa_signal_load_relaxed"},
    [HSA_AMD] = {[ASYNC_COPY] = "hsa_amd_memory_async_copy", [POOL_ALLOCATE] = "hsa_amd_memory_pool_allocate",
                 [POOL_FREE] = "hsa_amd_memory_pool_free"},
    [HIP_API] = HIP_NAMES,
};

int rocprofiler_iterate_callback_tracing_kind_operations(uint32_t kind, int (*visit)(uint32_t, uint32_t, void *),
                                                         void *data) {
    if (kind > HIP_API) return NO_KIND;
    for (uint32_t id = 0; id < HIP_CALLS; id++)
        if (NAMES[kind][id] && visit(kind, id, data)) break;
    return 0;
}

int rocprofiler_query_callback_tracing_kind_operation_name(uint32_t kind, uint32_t id, const char **name,
                                                           uint64_t *length) {
    if (kind > HIP_API || id >= HIP_CALLS || !NAMES[kind][id]) return NO_OPERATION;
    *name = NAMES[kind][id], *length = strlen(*name);
    return 0;
}

typedef int OnArgument(uint32_t kind, uint32_t operation, uint32_t position, const void *address, int indirections,
                       const char *type, const char *name, const char *value, int dereferences, void *);

/* Gives the second and third of any call. */
int rocprofiler_iterate_callback_tracing_kind_operation_args(Event event, OnArgument *visit, int most_dereferences,
                                                             void *data) {
    /* The real one reads what a pointer or a text holds, whether or not that is initialised or freed. */
    REQUIRE(event.phase == END && !most_dereferences);
    for (uint32_t i = 1; i < 3; i++) {
        char value[24];
        const uint64_t *address = (uint64_t *)event.payload + 1 + i;
        sprintf(value, "%lu", *address);
        if (visit(event.kind, event.operation, i, address, 0, "m", i == 1 ? "second" : "third", value, 0, data)) break;
    }
    return 0;
}

Context *find_context(uint64_t id) { return id - FIRST_CONTEXT < context_count ? &contexts[id - FIRST_CONTEXT] : NULL; }

int rocprofiler_create_context(uint64_t *id) {
    if (*id) return NOT_ZERO;
    if (state != -1) return LOCKED;
    return *id = FIRST_CONTEXT + context_count++, 0;
}

int rocprofiler_configure_buffer_tracing_service(uint64_t id, uint32_t kind, const uint32_t *operations, size_t count,
                                                 uint64_t buffer) {
    CONFIGURING(id);
    if (fault("no-service")) return 17;
    if (!find_buffer(buffer)) return NO_BUFFER;
    if (kind != COPY && kind != KERNEL) return NO_KIND;
    REQUIRE(!operations && !count);
    if (context->buffered[kind]) return CONFIGURED;
    return context->buffered[kind] = find_buffer(buffer), 0;
}

int rocprofiler_configure_callback_tracing_service(uint64_t id, uint32_t kind, const uint32_t *operations, size_t count,
                                                   OnEvent *callback, void *data) {
    CONFIGURING(id);
    /* Markers are among those that nobody should ask this mock for. */
    if (kind != HSA_CORE && kind != HSA_AMD && kind != HIP_API && kind != CODE_OBJECT && kind != DISPATCH) return NO_KIND;
    Subscription *subscription = &context->subscriptions[kind];
    if (subscription->callback) return CONFIGURED;
    REQUIRE(!data);
    subscription->callback = callback, subscription->is_filtered = count > 0;
    for (size_t i = 0; i < count; i++) {
        if (operations[i] >= sizeof subscription->wanted) return NO_OPERATION;
        subscription->wanted[operations[i]] = 1;
    }
    return 0;
}

int rocprofiler_configure_external_correlation_id_request_service(uint64_t id, const uint32_t *kinds, size_t count,
                                                                  OnRequest *request, void *data) {
    CONFIGURING(id);
    if (context->request) return CONFIGURED;
    REQUIRE(!data);
    for (size_t i = 0; i < count; i++) {
        if (kinds[i] != COPY && kinds[i] != KERNEL) return NO_KIND;
        context->requested[kinds[i]] = 1;
    }
    return context->request = request, 0;
}

int rocprofiler_start_context(uint64_t id) {
    Context *context = find_context(id);
    if (!context) return NO_CONTEXT;
    if (is_finalizing) return LOCKED;
    EACH_ACTIVE(other) {
        if (other != context && other->choose_counters && context->choose_counters) return CONFLICT;
        /* The real one refuses this only within one context. Across two, the GPU may hang. */
        REQUIRE(!(other->choose_counters && context->samples) && !(other->samples && context->choose_counters));
    }
    if (atomic_exchange(&context->is_active, 1)) return 0;
    return context->device.ask ? start_device(id, &context->device) : 0;
}

int rocprofiler_stop_context(uint64_t id) {
    Context *context = find_context(id);
    return context && atomic_exchange(&context->is_active, 0) ? 0 : NO_CONTEXT;
}
