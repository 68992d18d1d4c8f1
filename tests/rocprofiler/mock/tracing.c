/* rocprofiler-sdk's callbacks and records, over a GPU whose work is done as soon as it is given. */
#define _GNU_SOURCE
#include <time.h>
#include <unistd.h>

#include "sdk.h"

static _Atomic uint64_t serial;
static _Thread_local uint64_t current_serial;
static Code codes[1 << 14];
static atomic_int symbol_count;
static enum { SOUND, SHORT, DROPS, SILENT, NO_TIMES } records;

__attribute__((constructor)) static void start(void) {
    records = fault("short-record") ? SHORT : fault("drops") ? DROPS : fault("silent") ? SILENT
              : fault("no-times") ? NO_TIMES : SOUND;
    serial = fault("old") ? 50000000 : fault("aging") ? 999000 : fault("aged") ? 45000000 : 0;
}

/* The real one never frees what it keeps for a call, or for work outside any. */
static uint64_t new_serial(void) {
    static _Thread_local void *volatile *kept;
    void *volatile *more = malloc(40);
    *more = (void *)kept, kept = more;
    return ++serial;
}

static uint64_t thread_id(void) {
    static _Thread_local uint64_t id;
    return id ?: (id = gettid());
}

static void notify(Context *context, Event event, uint64_t *kept) {
    Subscription *subscription = &context->subscriptions[event.kind];
    if (!subscription->callback) return;
    REQUIRE(!subscription->is_filtered || event.operation < sizeof subscription->wanted);
    event.context = FIRST_CONTEXT + (context - contexts), event.thread = thread_id();
    if (!subscription->is_filtered || subscription->wanted[event.operation]) subscription->callback(event, kept, NULL);
}

static void enqueue(Context *context, Dispatch dispatch, uint64_t external) {
    struct { uint64_t size, times[2]; Dispatch dispatch; } payload = {sizeof payload, {0}, dispatch};
    uint64_t kept = 0;
    for (uint32_t phase = BEGIN; phase <= END; phase++)
        notify(context, (Event){.external = external, .kind = DISPATCH, .operation = 1, .phase = phase, .payload = &payload}, &kept);
    if (context->samples) sample(dispatch, &codes[dispatch.symbol], external);
}

static int submit(uint64_t ns, Record record, const Dispatch *dispatch) {
    static _Atomic uint64_t count;
    struct timespec now;
    uint64_t *words = record.words, internal = current_serial;
    int is_faulty = records && ++count % 10 == 0, is_traced = 0;
    EACH_ACTIVE(context) {
        if (!context->buffered[record.kind]) continue;
        is_traced = 1, internal = internal ?: new_serial();
        words[1] = record.kind, words[2] = internal, words[3] = 0, words[4] = thread_id();
        if (context->requested[record.kind])
            REQUIRE(!context->request(words[4], FIRST_CONTEXT + (context - contexts), record.kind, 1, internal, &words[3], NULL));
        if (dispatch && (context->samples || context->subscriptions[DISPATCH].callback)) enqueue(context, *dispatch, words[3]);
        clock_gettime(CLOCK_BOOTTIME, &now);
        words[5] = now.tv_sec * 1000000000ull + now.tv_nsec, words[6] = words[5] + ns;
        if (is_faulty && records == SHORT) words[0] = 72;
        if (is_faulty && records == NO_TIMES) words[5] = 0;
        if (!is_faulty || records != SILENT) emplace(context->buffered[record.kind], record, is_faulty && records == DROPS);
    }
    return is_traced;
}

static int dispatch(uint64_t agent, uint64_t queue, uint64_t symbol, uint64_t ns) {
    static _Atomic uint64_t number;
    Dispatch dispatch = {72, agent, queue, symbol, ++number, 16, 4096, {64, 2, 1}, {ns, 2, 1}};
    Record record = {{184}, 1, KERNEL};
    memcpy(record.words + 7, &dispatch, sizeof dispatch);
    int is_traced = submit(ns, record, &dispatch);
    count_on_device(dispatch);
    EACH_ACTIVE(context) if (context->choose_counters) count(context, dispatch);
    return is_traced;
}

static void copy(uint64_t to, uint64_t from, uint64_t bytes) {
    submit(1000, (Record){{MAJOR ? 96 : 80, [7] = to, from, bytes}, 1, COPY}, NULL);
}

static void call(uint32_t kind, uint32_t operation, const uint64_t arguments[7], void (*body)(const uint64_t *)) {
    uint64_t payload[15] = {sizeof payload}, kept[CONTEXTS] = {0};
    char entered[CONTEXTS] = {0};
    memcpy(payload + 1, arguments, 7 * sizeof *arguments);
    Event event = {.kind = kind, .operation = operation, .phase = BEGIN, .payload = payload};
    uint64_t outer_serial = current_serial;
    EACH_ACTIVE(context) {
        Subscription *subscription = &context->subscriptions[kind];
        if (!subscription->callback || (subscription->is_filtered && !subscription->wanted[operation])) continue;
        current_serial = event.internal = event.internal ?: new_serial();
        entered[context - contexts] = 1, notify(context, event, &kept[context - contexts]);
    }
    body(arguments);
    event.phase = END;
    for (int i = 0; i < context_count; i++)
        if (entered[i]) notify(&contexts[i], event, &kept[i]);
    current_serial = outer_serial;
}

static void announce(uint64_t symbol, uint32_t phase) {
    const Code *code = &codes[symbol];
    uint64_t base = LOAD_BASE(symbol), kept = 0;
    uint64_t object[11] = {sizeof object, symbol, code->agent, 0, (uint64_t)code->uri, base, 1 << 16, base - FIRST_ADDRESS,
                           code->file ? 2 : 1, code->file ? (uint64_t)code->file : 999, code->file_bytes};
    uint64_t kernel[11] = {MAJOR || MINOR > 5 ? 88 : 72, symbol, symbol, (uint64_t)code->name};
    /* Scalar, vector and accumulation registers. */
    memcpy(kernel + 7, (uint32_t[]){112, 24, 8}, 12);
    EACH_ACTIVE(context) {
        notify(context, (Event){.kind = CODE_OBJECT, .operation = 1, .phase = phase, .payload = object}, &kept);
        notify(context, (Event){.kind = CODE_OBJECT, .operation = 2, .phase = phase, .payload = kernel}, &kept);
    }
}

static uint64_t load(Code code) {
    int symbol = ++symbol_count;
    char *name;
    REQUIRE(asprintf(&name, "%s.kd", code.name) > 0);
    codes[symbol] = code, codes[symbol].name = name;
    announce(symbol, BEGIN);
    /* A name is good only during its callback. */
    *name = '?';
    return symbol;
}

static void unload(uint64_t symbol) {
    announce(symbol, END);
    free((char *)codes[symbol].name);
    codes[symbol].name = NULL;
}

void unload_everything(void) {
    /* So that a test can tell the last flush from those that unloading causes. */
    if (fault("no-unloading")) return;
    for (int symbol = symbol_count; symbol > 0; symbol--)
        if (codes[symbol].name) unload(symbol);
}

const Table tracing = {call, dispatch, copy, load, unload};
