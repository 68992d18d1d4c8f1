/* What the mock SDK's files share. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "mock.h"

#pragma GCC visibility push(hidden)

typedef struct {
    OnEvent *callback;
    char is_filtered, wanted[512];
} Subscription;

typedef struct {
    uint64_t words[23];
    uint32_t category, kind;
} Record;

/* One half fills while the other is delivered. */
typedef struct {
    uint64_t context;
    OnRecords *deliver;
    void *data;
    size_t watermark, filled, pending;
    Record *filling, *delivering;
    uint64_t dropped;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
} Buffer;

typedef void OnStart(uint64_t context, uint64_t agent, int (*choose)(uint64_t context, uint64_t set), void *);

/* The counting on a whole GPU. */
typedef struct {
    OnStart *ask;
    void *data;
    Buffer *buffer;
    uint64_t agent, set, threads_before;
} Device;

typedef struct {
    atomic_int is_active;
    Subscription subscriptions[CALLBACK_KINDS];
    Buffer *buffered[RECORD_KINDS];
    char requested[RECORD_KINDS], samples;
    OnRequest *request;
    void *choose_counters, *deliver_counters;
    Device device;
} Context;

typedef struct {
    uint64_t size, agent, queue, symbol, number;
    uint32_t scratch, shared, block[3], threads[3];
    char reserved[56];
} Dispatch;

#define IS_0_4 (!MAJOR && MINOR == 4)
enum { NO_CONTEXT = 2, NO_BUFFER, NO_KIND, NO_OPERATION, CONFLICT = 12, NOT_ZERO };
enum { CONFIGURED = 15 - IS_0_4, LOCKED, NOT_IMPLEMENTED, BAD_ABI, INVALID };
enum { OLD_DRIVER = 28 - IS_0_4, NOT_AVAILABLE = 37 - IS_0_4, BEYOND_HARDWARE };

enum { CONTEXTS = 6, FIRST_CONTEXT = 3000, FIRST_BUFFER = 5000 };
extern Context contexts[CONTEXTS];
extern int context_count, state; /* The state is -1 during initialisation, and then 1. */
extern atomic_int is_finalizing, is_finalized, hsa_runs;
extern const Table tracing;

#define EACH_ACTIVE(context) \
    for (Context *context = contexts; context < contexts + context_count; context++) if (context->is_active)

/* Declares `context`, for a call that is allowed only during initialisation. */
#define CONFIGURING(id)                  \
    Context *context = find_context(id); \
    if (state != -1) return LOCKED;      \
    if (!context) return NO_CONTEXT

/* Where a code object is on its GPU, and its first address in its file. */
#define LOAD_BASE(symbol) (0x7f0000000000 + ((symbol) << 20))
enum { FIRST_ADDRESS = 0x200 };

Context *find_context(uint64_t id);
Buffer *find_buffer(uint64_t id);
void emplace(Buffer *, Record, int is_dropped);
void count(Context *, Dispatch), count_on_device(Dispatch);
int start_device(uint64_t context, Device *);
uint64_t agent_of(uint64_t set);
/* Gives each instance's id and the bits of its value, after so many threads. */
enum { MOST_VALUES = 32 };
size_t evaluate(uint64_t set, uint64_t threads, uint64_t values[MOST_VALUES][2]);
void sample(Dispatch, const Code *, uint64_t external);
void drain_driver(Buffer *);
void unload_everything(void);

#pragma GCC visibility pop
