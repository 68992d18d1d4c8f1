/* For the stand-in driver of tests/cuda_mock: prints the CPU time of all threads in nanoseconds for
 * each `call`, or for each `launch`, which is a call, the driver's call inside it, and a record.
 * With -DCLIENT, a client of the stand-in CUPTI whose callbacks are empty. */
#include "mock.h"

#ifdef CLIENT
int cuptiSubscribe(void **, on_call *, void *), cuptiEnableCallback(uint32_t, void *, uint32_t, uint32_t);
int cuptiActivityRegisterCallbacks(on_request *, on_filled *), cuptiActivityEnable(uint32_t);
int cuptiActivityGetNextRecord(uint8_t *, size_t, uint8_t **);

static void hear(void *user, uint32_t domain, uint32_t id, const void *data) {}
static void lend(uint8_t **buffer, size_t *size, size_t *most) { *buffer = malloc(*size = 100000), *most = 0; }

static void take(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    for (uint8_t *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {}
    free(buffer);
}

int InitializeInjection(void) {
    void *handle;
    REQUIRE(!cuptiSubscribe(&handle, hear, NULL) && !cuptiActivityRegisterCallbacks(lend, take));
    cuptiEnableCallback(1, handle, RUNTIME, QUERY), cuptiEnableCallback(1, handle, RUNTIME, LAUNCH);
    cuptiEnableCallback(1, handle, DRIVER, CU_LAUNCH);
    return !cuptiActivityEnable(KERNEL);
}
#else
int main(int argc, char **argv) {
    enum { COUNT = 2000000 };
    int launches = !strcmp(argv[1], "launch");
    mock_call(QUERY);
    clock_t began = clock();
    for (int i = 0; i < COUNT; i++) launches ? mock_launch("_Z6kernelPfS_i", 1) : mock_call(QUERY);
    printf("%f\n", 1e9 * (clock() - began) / CLOCKS_PER_SEC / COUNT);
}
#endif
