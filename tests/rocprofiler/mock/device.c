/* rocprofiler-sdk's counting on a whole GPU. Values run from the context's start. */
#include "sdk.h"

enum { CATEGORY_COUNTERS = 3, ERROR = 1, NO_HSA = 22, NOT_STARTED = 11 };

static atomic_ulong threads_run[GPU_B - CPU + 1];

void count_on_device(Dispatch dispatch) { threads_run[dispatch.agent - CPU] += dispatch.threads[0]; }

#if IS_0_4
#define rocprofiler_configure_device_counting_service rocprofiler_configure_agent_profile_counting_service
#define rocprofiler_sample_device_counting_service rocprofiler_sample_agent_profile_counting_service
#endif

int rocprofiler_configure_device_counting_service(uint64_t id, uint64_t buffer, uint64_t agent, OnStart *ask, void *data) {
    CONFIGURING(id);
    if (context->choose_counters || context->samples) return CONFLICT;
    /* Only later versions do without one. */
    if (!find_buffer(buffer)) return NO_BUFFER;
    /* The real one takes several GPUs, but has to make a queue on each before HSA's start is over. */
    REQUIRE(!context->device.ask && !hsa_runs && agent != CPU);
    context->device = (Device){ask, data, find_buffer(buffer), agent};
    return 0;
}

static int choose(uint64_t id, uint64_t set) {
    REQUIRE(agent_of(set) == find_context(id)->device.agent);
    return find_context(id)->device.set = set, 0;
}

int start_device(uint64_t id, Device *device) {
    if (!hsa_runs) return MAJOR || MINOR > 5 ? NO_HSA : 0;
    device->set = 0, device->threads_before = threads_run[device->agent - CPU];
    device->ask(id, device->agent, choose, device->data);
    return 0;
}

/* Versions before 0.6 have no further arguments, so those of later ones have to be null. */
int rocprofiler_sample_device_counting_service(uint64_t id, uint64_t user_data, int flags
#if MAJOR || MINOR > 5
                                               , void *records, size_t *count) {
    REQUIRE(!records);
#else
) {
#endif
    Context *context = find_context(id);
    REQUIRE(!flags && !is_finalizing);
    if (!context || !context->is_active) return NOT_STARTED;
    if (!hsa_runs || fault("no-sample")) return ERROR;
    Device *device = &context->device;
    uint64_t values[MOST_VALUES][2];
    size_t filled = evaluate(device->set, threads_run[device->agent - CPU] - device->threads_before, values);
    for (size_t i = 0; i < filled; i++)
        emplace(device->buffer, (Record){{values[i][0], values[i][1], 0, user_data}, CATEGORY_COUNTERS, 2}, 0);
    return 0;
}
