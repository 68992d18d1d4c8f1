/* rocprofiler-sdk's counters, on GPUs that count two events of a block at once. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>

#include "sdk.h"

enum { NO_COUNTER = 7, FIRST_COUNTER = 40, INSTANCES = 4 };

/* `events` are the bits of those that it needs: 1, 2 and 4 of one block, and 8 of another. */
static const struct {
    const char *name, *description, *block, *expression;
    int events, instances, is_per_thread;
    double value;
} COUNTERS[] = {
    {"SQ_WAVES", "Waves that were\n    dispatched", "SQ", "", 8, INSTANCES, 1, 0.25},
    {"TCC_HIT", "Hits", "TCC", "", 1, INSTANCES, 1, 3},
    {"TCC_MISS", "Misses", "TCC", "", 2, INSTANCES, 1, 1},
    {"TCC_READ", "Reads", "TCC", "", 4, INSTANCES, 1, 5},
    {"FETCH_SIZE", "Kilobytes read", "", "reduce(TCC_READ,sum)*32/1024", 4, 1, 1, 0.625},
    {"L2CacheHit", "Percent of hits", "", "100*TCC_HIT/(TCC_HIT+TCC_MISS)", 3, INSTANCES, 0, 75},
    {"TooWide", "All three", "", "TCC_HIT+TCC_MISS+TCC_READ", 7, 1, 1, 9},
    {"TCC_ATOMIC", "Only on gfx942", "TCC", "", 1, INSTANCES, 1, 2},
};

enum { ALL = sizeof COUNTERS / sizeof *COUNTERS };

static struct { uint64_t agent, counters; } sets[200];
static atomic_int set_count;

static size_t offered(uint64_t agent) { return agent == GPU_B ? ALL : agent == GPU_A ? ALL - 1 : 0; }

static void need_definitions(void) {
    Dl_info own;
    char *file, *folder = strdup((dladdr(offered, &own), own.dli_fname));
    REQUIRE(asprintf(&file, "%s/../share/rocprofiler-sdk/counter_defs.yaml", dirname(folder)) > 0);
    REQUIRE(!access(file, R_OK));
    free(file), free(folder);
}

int rocprofiler_iterate_agent_supported_counters(uint64_t agent, int (*visit)(uint64_t, uint64_t *, size_t, void *),
                                                 void *data) {
    uint64_t ids[ALL];
    need_definitions();
    for (int i = 0; i < ALL; i++) ids[i] = FIRST_COUNTER + i;
    return offered(agent) ? visit(agent, ids, offered(agent), data) : INVALID;
}

int rocprofiler_query_counter_info(uint64_t id, int version, uint64_t info[6]) {
    if (version != 1) return BAD_ABI;
    if (id - FIRST_COUNTER >= ALL) return NO_COUNTER;
    info[0] = id, memcpy(info + 1, &COUNTERS[id - FIRST_COUNTER], 32), info[5] = 0;
    return 0;
}

int rocprofiler_query_record_counter_id(uint64_t instance, uint64_t *id) { return *id = instance >> 48, 0; }

#if MAJOR
#define NAMED(verb) rocprofiler_##verb##_counter_config
#else
#define NAMED(verb) rocprofiler_##verb##_profile_config
#endif

int NAMED(create)(uint64_t agent, const uint64_t *ids, size_t count, uint64_t *set) {
    uint64_t counters = 0, events = 0;
    REQUIRE(hsa_runs && !*set && count);
    for (size_t i = 0; i < count; i++) {
        if (ids[i] - FIRST_COUNTER >= offered(agent)) return NO_COUNTER;
        counters |= 1 << (ids[i] - FIRST_COUNTER), events |= COUNTERS[ids[i] - FIRST_COUNTER].events;
    }
    if ((events & 7) == 7) return BEYOND_HARDWARE;
    /* Each costs the real one memory on the GPU. */
    REQUIRE((*set = ++set_count) < sizeof sets / sizeof *sets);
    sets[*set].agent = agent, sets[*set].counters = counters;
    return 0;
}

int NAMED(destroy)(uint64_t set) { return sets[set].agent = 0; }

#if IS_0_4
#define rocprofiler_configure_callback_dispatch_counting_service rocprofiler_configure_callback_dispatch_profile_counting_service
#endif

int rocprofiler_configure_callback_dispatch_counting_service(uint64_t id, void *choose, void *choose_data, void *deliver,
                                                             void *deliver_data) {
    CONFIGURING(id);
    need_definitions();
    if (context->samples) return CONFLICT;
    context->choose_counters = choose, context->deliver_counters = deliver;
    return 0;
}

typedef struct {
    uint64_t size, ids[IS_0_4 ? 2 : 4];
    Dispatch dispatch;
} Counted;

typedef struct {
    uint64_t instance;
    double value;
    uint64_t dispatch, rest[IS_0_4 ? 1 : 2];
} Value;

uint64_t agent_of(uint64_t set) { return sets[set].agent; }

size_t evaluate(uint64_t set, uint64_t threads, uint64_t values[MOST_VALUES][2]) {
    size_t filled = 0;
    for (uint64_t i = 0; i < ALL; i++)
        for (int instance = 0; sets[set].counters >> i & 1 && instance < COUNTERS[i].instances; instance++) {
            double value = COUNTERS[i].value * (COUNTERS[i].is_per_thread ? threads : 1);
            values[filled][0] = (FIRST_COUNTER + i) << 48 | instance;
            memcpy(&values[filled++][1], &value, sizeof value);
        }
    return filled;
}

void count(Context *context, Dispatch dispatch) {
    void (*choose)(Counted, uint64_t *set, uint64_t *kept, void *) = context->choose_counters;
    void (*deliver)(Counted, void *values, size_t, uint64_t kept, void *) = context->deliver_counters;
    Counted counted = {fault("short-counted") ? 96 : sizeof counted, {0}, dispatch};
    uint64_t set = 0, kept = 0;
    choose(counted, &set, &kept, NULL);
    if (!set) return;
    REQUIRE(sets[set].agent == dispatch.agent);
    uint64_t found[MOST_VALUES][2];
    char values[MOST_VALUES * (sizeof(Value) + 8)] = {0};
    size_t filled = evaluate(set, dispatch.threads[0], found), stride = sizeof(Value) + 8 * fault("long-values");
    for (size_t i = 0; i < filled; i++) memcpy(values + stride * i, (uint64_t[]){found[i][0], found[i][1], dispatch.number}, 24);
    deliver(counted, values, filled, kept, NULL);
}
