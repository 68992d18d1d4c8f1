/* Another client of the SDK. It asks for what ergscope does, and only counts the records. */
#include "mock.h"

#pragma weak rocprofiler_configure_callback_dispatch_counting_service

static uint64_t buffer, records;

static void on_event(Event event, uint64_t *kept, void *data) {}

static int on_request(uint64_t thread, uint64_t context, uint32_t kind, uint32_t operation, uint64_t internal,
                      uint64_t *external, void *data) {
    return 0;
}

static void on_records(uint64_t context, uint64_t buffer, Header **headers, size_t count, void *data, uint64_t lost) {
    records += count;
}

static int initialize(void *finalize, void *data) {
    uint64_t context = 0;
    REQUIRE(!rocprofiler_create_context(&context));
    REQUIRE(!rocprofiler_create_buffer(context, 128 << 10, 96 << 10, LOSSLESS, on_records, NULL, &buffer));
    REQUIRE(!rocprofiler_configure_buffer_tracing_service(context, KERNEL, NULL, 0, buffer));
    REQUIRE(!rocprofiler_configure_callback_tracing_service(context, HIP_API, NULL, 0, on_event, NULL));
    REQUIRE(!rocprofiler_configure_external_correlation_id_request_service(context, (uint32_t[]){KERNEL}, 1, on_request, NULL));
    if (fault("client-counts"))
        REQUIRE(!rocprofiler_configure_callback_dispatch_counting_service(context, on_event, NULL, on_event, NULL));
    if (fault("client-samples")) REQUIRE(!rocprofiler_configure_pc_sampling_service(context, GPU_A, 2, 3, 5000, buffer, 0));
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    rocprofiler_flush_buffer(buffer);
    printf("the client saw %lu kernels\n", records);
}

#ifdef FORCED
static
#endif
Client *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *id) {
    static Client client = {sizeof client, initialize, finalize, NULL};
    /* As in AMD's samples, it works only as the first tool. */
    return priority ? NULL : &client;
}

#ifdef FORCED
/* As PyTorch and JAX do when they are imported: after the kernels are registered, before any call. */
__attribute__((constructor)) static void force(void) { REQUIRE(!rocprofiler_force_configure(rocprofiler_configure)); }
#endif
