/* CUPTI's counters and PC sampling as they behave on an H100. What would hang or miscount there
 * aborts here. A counter's value is its factor times the kernel's blocks.
 *   MOCK_REFUSE   FUNCTION=STATUS: a call that fails */
#include "mock.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stddef.h>

/* Declares a function whose one parameter has these fields. `last` is the last of them. */
#define API(name, last, ...)                                                     \
    struct name { size_t size; void *private; __VA_ARGS__; };                    \
    static int do_##name(struct name *);                                         \
    int cupti##name(struct name *p) {                                            \
        REQUIRE(p->size == offsetof(struct name, last) + sizeof p->last && !p->private); \
        REQUIRE(dlopen("libnvperf_host.so", RTLD_NOW)); /* the real one crashes */ \
        const char *refusal = strstr(getenv("MOCK_REFUSE") ?: "", #name "=");    \
        if (refusal) return atoi(refusal + sizeof #name);                        \
        pthread_mutex_lock(&lock);                                               \
        int status = do_##name(p);                                               \
        return pthread_mutex_unlock(&lock), status;                              \
    }                                                                            \
    static int do_##name(struct name *p)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* ---- metrics ---- */

static const struct metric { const char *base, *ending, *unit; uint32_t kind, passes; double factor; } metrics[] = {
    {"sm__warps_launched", ".sum", "warp", 0, 1, 2},
    {"dram__bytes_read", ".sum", "byte", 0, 2, 0.25},
    {"lts__t_sector_hit_rate", ".pct", "percent", 1, 4 | 8, 1.5},
    {"sm__throughput", ".avg.pct_of_peak_sustained_elapsed", "percent", 2, 1, 3},
};
#define METRICS (sizeof metrics / sizeof *metrics)
static int initialised;

static const struct metric *find(const char *name, int may_be_bare) {
    for (const struct metric *m = metrics; m < metrics + METRICS; m++) {
        const char *rest = name + strlen(m->base);
        if (!strncmp(name, m->base, rest - name) && (!strcmp(rest, m->ending) || (may_be_bare && !*rest))) return m;
    }
    return NULL;
}

/* A host object and a schedule are both the set of passes. An image has blocks by pass. */
struct image { uint64_t mark, cycle; double blocks[4]; };

API(ProfilerInitialize, private, char none[0]) { return initialised = !!p, 0; }
API(DeviceGetChipName, chip, size_t ordinal; const char *chip) { return p->chip = "GH100", !initialised || p->ordinal > 1; }

API(ProfilerGetCounterAvailability, image, void *context; size_t bytes; char *image) {
    REQUIRE(initialised && mock_ordinal(p->context) >= 0);
    if (p->image) memset(p->image, 'a', p->bytes);
    return p->bytes = 5, 0;
}

API(ProfilerHostInitialize, host, uint32_t type; const char *chip, *available; uint32_t *host) {
    REQUIRE(!p->type && !strcmp(p->chip, "GH100") && (!p->available || p->available[4] == 'a'));
    return p->host = calloc(1, 4), 0;
}

API(ProfilerHostDeinitialize, host, uint32_t *host) { return free(p->host), 0; }

API(ProfilerHostGetBaseMetrics, count, void *host; uint32_t kind; const char **names; size_t count) {
    static const char *names[METRICS];
    p->names = names, p->count = 0;
    for (size_t i = 0; i < METRICS; i++)
        if (metrics[i].kind == p->kind) names[p->count++] = metrics[i].base;
    return 0;
}

API(ProfilerHostGetSubMetrics, endings, void *host; uint32_t kind; const char *name; size_t count; const char *const *endings) {
    return p->count = 1, p->endings = &find(p->name, 1)->ending, 0;
}

API(ProfilerHostGetMetricProperties, kind, void *host; const char *name, *description, *hardware, *unit; uint32_t kind) {
    const struct metric *m = find(p->name, 1);
    return m ? p->description = "what the stand-in counts", p->unit = m->unit, p->kind = m->kind, 0 : 17;
}

API(ProfilerHostConfigAddMetrics, count, uint32_t *host; const char **names; size_t count) {
    for (size_t i = 0; i < p->count; i++) {
        if (!find(p->names[i], 0)) return 1;
        *p->host |= find(p->names[i], 0)->passes;
    }
    return 0;
}

API(ProfilerHostGetConfigImageSize, bytes, void *host; size_t bytes) { return p->bytes = 4, 0; }
API(ProfilerHostGetConfigImage, image, void *host; size_t bytes; void *image) { return memcpy(p->image, p->host, p->bytes), 0; }
API(ProfilerHostGetNumOfPasses, passes, size_t bytes; uint32_t *image; size_t passes) { return p->passes = __builtin_popcount(*p->image), 0; }

API(ProfilerHostEvaluateToGpuValues, values, void *host; struct image *image; size_t bytes, range; const char **names; size_t count; double *values) {
    REQUIRE(p->bytes == sizeof *p->image && p->image->mark == 77 && !p->range);
    for (size_t i = 0; i < p->count; i++) {
        const struct metric *m = find(p->names[i], 0);
        double blocks = 0;
        for (int pass = 0; pass < 4; pass++)
            if (m->passes >> pass & 1) blocks += p->image->blocks[pass] ?: m->kind ? 0 : NAN;
        p->values[i] = m->factor * blocks / __builtin_popcount(m->passes);
    }
    return 0;
}

/* ---- the range profiler ---- */

static struct session { int enabled, started, behind; uint32_t schedule, pass, cycles; struct image *image; double blocks; } sessions[2];

API(RangeProfilerEnable, session, void *context; struct session *session) {
    p->session = &sessions[mock_ordinal(p->context)];
    REQUIRE(!p->session->enabled);
    return *p->session = (struct session){.enabled = 1}, 0;
}

API(RangeProfilerDisable, session, struct session *session) { return p->session->enabled = p->session->started = 0; }

API(RangeProfilerGetCounterDataSize, bytes, void *session, *names; size_t count, ranges; uint32_t nodes; size_t bytes) {
    return p->bytes = sizeof(struct image), p->nodes < p->ranges;
}

API(RangeProfilerCounterDataImageInitialize, image, void *session; size_t bytes; struct image *image) {
    return *p->image = (struct image){.mark = 77}, 0;
}

/* Only a session's first schedule and pass count. */
API(RangeProfilerSetConfig, level, struct session *session; size_t schedule_bytes; uint32_t *schedule; size_t bytes; struct image *image;
    uint32_t range, replay; size_t ranges; uint16_t levels, least; size_t pass; uint16_t level) {
    REQUIRE(p->session->enabled && p->range == 1 && p->replay == 3 && p->levels == 1 && p->image->mark == 77);
    if (!p->session->schedule) p->session->schedule = *p->schedule, p->session->pass = p->pass;
    return p->session->image = p->image, 0;
}

API(RangeProfilerStart, session, struct session *session) {
    REQUIRE(p->session->enabled && !p->session->started && !p->session->behind && mock_is_idle());
    return p->session->started = 1, p->session->blocks = 0;
}

API(RangeProfilerStop, is_last, struct session *session; size_t pass, level; uint8_t is_last) {
    struct session *s = p->session;
    REQUIRE(s->started);
    uint32_t later = s->schedule;
    for (uint32_t i = 0; i < s->pass; i++) later &= later - 1;
    double *blocks = &s->image->blocks[__builtin_ctz(later)];
    REQUIRE(!*blocks && (!s->image->cycle || s->image->cycle == s->cycles + 1)); /* or the pass is lost */
    s->image->cycle = s->cycles + 1, s->cycles += !(later & (later - 1));
    *blocks = s->blocks, s->started = 0, s->behind = !s->blocks;
    return p->pass = s->pass = (s->pass + 1) % __builtin_popcount(s->schedule), 0;
}

API(RangeProfilerDecodeData, dropped, struct session *session; size_t dropped) { return p->session->started; }

/* ---- PC sampling: a kernel has three samples at 0x20 for one at 0x10, one in each interval's ns ---- */

struct instruction { size_t size; uint64_t crc, offset; uint32_t index, pad; const char *function; size_t count; uint32_t (*reasons)[2]; };
struct batch { size_t size, capacity; uint64_t samples, dropped; size_t count, remaining; uint64_t range; char *records; uint64_t foreign; uint8_t full; };
static struct sampler { int enabled, started; uint32_t exponent; size_t ran, decoded, read; struct work kernels[4096]; } samplers[2];
static const char *const reasons[] = {"sample_count", "warps_issue_stalled_long_scoreboard", "warps_issue_stalled_long_scoreboard_not_issued",
                                      "warps_issue_stalled_selected"};
static uint64_t last_crc;

static struct sampler *sampler_of(void *context) {
    REQUIRE(mock_ordinal(context) >= 0 && samplers[mock_ordinal(context)].enabled);
    return &samplers[mock_ordinal(context)];
}

int cuptiGetCubinCrc(uint64_t *p) { return p[3] = last_crc = p[1], p[0] != 32; }

API(PCSamplingEnable, context, void *context) {
    struct sampler *s = &samplers[mock_ordinal(p->context)];
    REQUIRE(!s->enabled && !initialised);
    return s->enabled = 1, s->ran = s->decoded = s->read = 0;
}

API(PCSamplingDisable, context, void *context) { return sampler_of(p->context)->enabled = 0; }
API(PCSamplingGetNumStallReasons, count, void *context; size_t *count) { return *p->count = 4, 0; }

API(PCSamplingGetStallReasons, names, void *context; size_t count; uint32_t *indices; char **names) {
    for (size_t i = 0; i < p->count; i++) p->indices[i] = 10 + i, snprintf(p->names[i], 128, "smsp__pcsamp_%s", reasons[i]);
    return 0;
}

API(PCSamplingSetConfigurationAttribute, all, void *context; size_t count; struct { uint32_t kind, status; size_t value[3]; } *all) {
    for (size_t i = 0; i < p->count; i++) {
        size_t *value = p->all[i].value;
        if (p->all[i].kind == 1) sampler_of(p->context)->exponent = *value;
        if (p->all[i].kind == 2) REQUIRE(*value == 2 && ((uint32_t *)value[1])[0] == 11 && ((uint32_t *)value[1])[1] == 13);
        if (p->all[i].kind == 5) REQUIRE(*value == 1); /* the other mode serialises kernels */
    }
    return sampler_of(p->context)->exponent < 5 || sampler_of(p->context)->exponent > 31;
}

API(PCSamplingStart, context, void *context) { return sampler_of(p->context)->started = 1, 0; }

API(PCSamplingStop, context, void *context) {
    struct sampler *s = sampler_of(p->context);
    mock_await_queue();
    return s->decoded = s->ran, s->started = 0;
}

/* One kernel at a time. The last one's samples wait for a stop. */
API(PCSamplingGetData, batch, void *context; struct batch *batch) {
    struct sampler *s = sampler_of(p->context);
    struct batch *b = p->batch;
    REQUIRE(b->size == sizeof *b && b->capacity >= 2);
    while (s->decoded + 1 < s->ran && s->kernels[s->decoded].end < wall_ns()) s->decoded++;
    if (s->exponent < 10) return b->full = 1, 8;
    if (s->read == s->decoded) return b->count = b->remaining = b->dropped = 0;
    struct work *w = &s->kernels[s->read++];
    size_t size = sizeof(struct instruction) + (atoi(getenv("MOCK_CUPTI") ?: "22") >= 22) * 8;
    for (int i = 0; i < 2; i++) {
        struct instruction *at = (void *)(b->records + i * size);
        at->crc = last_crc, at->offset = 0x10 << i, at->function = w->name, at->count = 1;
        at->reasons[0][0] = 13 - 2 * i, at->reasons[0][1] = (1 + 2 * i) * ((w->end - w->start) >> s->exponent) / 4;
    }
    return b->count = 2, b->dropped = 5, b->remaining = 2 * (s->decoded - s->read), 0;
}

/* Says whether the work is counted. */
int mock_profile(const struct work *w, int is_instrumented) {
    struct session *session = &sessions[w->device];
    struct sampler *sampler = &samplers[w->device];
    if (!session->enabled && !sampler->enabled) return 0;
    pthread_mutex_lock(&lock);
    if (sampler->started && w->kind == KERNEL) sampler->kernels[sampler->ran++] = *w;
    if (session->started) {
        REQUIRE(w->kind == KERNEL && w->blocks && !session->blocks && !is_instrumented && !w->waits);
        session->blocks = w->blocks;
    }
    int is_counted = session->started;
    return pthread_mutex_unlock(&lock), is_counted;
}

void mock_require_unprofiled(int ordinal) { REQUIRE(!sessions[ordinal].enabled && !samplers[ordinal].enabled); }
