/* rocprofiler-sdk's PC sampling. Samples stay in the driver until their buffer is flushed. */
#include "sdk.h"

enum { STOCHASTIC = 1, HOST_TRAP, CYCLES = 2, TIME, WAITCNT = 3 };

typedef struct {
    uint64_t size;
    uint32_t method, unit;
    uint64_t shortest, longest, is_power_of_two;
} Offer;

static struct Session {
    Buffer *buffer;
    int method, count, is_lost_to_another;
    Record waiting[4096];
    pthread_mutex_t lock;
} sessions[2];

static int offers(uint64_t agent, Offer all[2], int *count) {
    const char *enabled = getenv("ROCPROFILER_PC_SAMPLING_BETA_ENABLED");
    if (!enabled || strcmp(enabled, "1")) return NOT_IMPLEMENTED;
    if (fault("old-driver")) return OLD_DRIVER;
    REQUIRE(agent == GPU_A || agent == GPU_B);
    all[0] = (Offer){fault("short-offer") ? 32 : 40, HOST_TRAP, TIME, 512, UINT64_MAX};
    all[1] = (Offer){40, STOCHASTIC, CYCLES, 256, 1ull << 31, 1};
    *count = agent == GPU_B ? 2 : !fault("none-on-a");
    if (sessions[agent - GPU_A].is_lost_to_another) *count = 1, all[0].shortest = all[0].longest = 777;
    return 0;
}

int rocprofiler_query_pc_sampling_agent_configurations(uint64_t agent, int (*visit)(Offer *, size_t, void *), void *data) {
    Offer all[2];
    int count;
    return offers(agent, all, &count) ?: visit(all, count, data);
}

int rocprofiler_configure_pc_sampling_service(uint64_t id, uint64_t agent, int method, int unit, uint64_t interval,
                                              uint64_t buffer, int flags) {
    Offer all[2];
    int count, status = offers(agent, all, &count);
    if (status) return status;
    CONFIGURING(id);
    struct Session *session = &sessions[agent - GPU_A];
    if (!find_buffer(buffer)) return NO_BUFFER;
    if (context->choose_counters) return CONFLICT;
    for (int i = 0; i < context_count; i++)
        if (contexts[i].samples && &contexts[i] != context) return CONFIGURED;
    if (session->buffer) return CONFIGURED;
    if (agent == GPU_A && fault("a-is-taken")) return NOT_AVAILABLE;
    /* Another process has begun since the question. Its interval can be shared. */
    if (agent == GPU_B && fault("race-for-b") && interval != 777) return session->is_lost_to_another = 1, NOT_AVAILABLE;
    /* Version 0 would take them, and then not decode them. */
    REQUIRE((MAJOR || method != STOCHASTIC) && !flags);
    for (Offer *offer = all; offer < all + count; offer++) {
        if (offer->method != method || offer->unit != unit) continue;
        if (interval < offer->shortest || interval > offer->longest) return INVALID;
        if (offer->is_power_of_two && interval & (interval - 1)) return INVALID;
        session->buffer = find_buffer(buffer), session->method = method, context->samples = 1;
        return 0;
    }
    return INVALID;
}

static Record describe(int method, uint64_t symbol, uint64_t address, uint64_t external, int has_issued) {
    uint64_t offset = address - FIRST_ADDRESS;
    if (IS_0_4) return (Record){{80, [2] = LOAD_BASE(symbol) + offset, [8] = external}, 2, 1};
    if (!MAJOR && MINOR == 5) return (Record){{88, [2] = symbol, offset, [9] = external}, 2, 1};
    if (method == HOST_TRAP) return (Record){{88, [2] = symbol, offset, [8] = external}, 2, 1 + MAJOR};
    /* The neighbouring bits are set, and a wave that issued still has a reason. */
    return (Record){{104, (0x3e | has_issued) << 16 | 0xffff, [3] = symbol, offset, [11] = external, 0xffe0 | WAITCNT}, 2, 3};
}

/* Needs the session's lock. */
static void drain(struct Session *session) {
    for (int i = 0; i < session->count; i++) {
        Record record = session->waiting[i];
        int is_first = i % 12 == 0;
        if (is_first && fault("invalid-samples")) record = (Record){{8}, 2, 1};
        if (is_first && fault("short-samples")) record.words[0] = 64;
        emplace(session->buffer, record, is_first && fault("dropped-samples"));
    }
    session->count = 0;
}

void sample(Dispatch dispatch, const Code *code, uint64_t external) {
    struct Session *session = &sessions[dispatch.agent - GPU_A];
    if (!session->buffer || !code->hot) return;
    pthread_mutex_lock(&session->lock);
    if (session->count > 4000) drain(session);
    for (int i = 0; i < 12; i++) {
        /* Code that the SDK does not know has no id, and is at no address that it announced. */
        uint64_t symbol = i < 2 && fault("unknown-code") ? 0 : dispatch.symbol;
        session->waiting[session->count++] = describe(session->method, symbol, i < 2 ? code->cold : code->hot, external, i > 8);
    }
    pthread_mutex_unlock(&session->lock);
}

void drain_driver(Buffer *buffer) {
    for (struct Session *session = sessions; session < sessions + 2; session++) {
        if (session->buffer != buffer) continue;
        /* The real one would race with the set-up of its session. */
        REQUIRE(hsa_runs);
        pthread_mutex_lock(&session->lock);
        drain(session);
        pthread_mutex_unlock(&session->lock);
    }
}
