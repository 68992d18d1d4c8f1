/* The mock runtime's calls. They take what the mock GPU needs, not what HIP's take. */
#pragma once
#include "mock.h"

enum { TO_DEVICE = 1, TO_HOST, ON_DEVICE, ANY_WAY };

/* These go to HSA directly, as OpenMP offload does. */
uint64_t load(const char *kernel), load_code(Code), pool_allocate(uint64_t agent, uint64_t bytes);
void pool_free(uint64_t address), async_copy(uint64_t to, uint64_t from, uint64_t bytes);
void submit(uint64_t agent, uint64_t queue, uint64_t kernel, uint64_t ns);

void hipGetLastError(void), hipStreamQuery(void), hipModuleUnload(uint64_t kernel), hipMemCreate(void);
uint64_t hipMalloc(uint64_t agent, uint64_t bytes);
void hipFree(uint64_t address), hipDeviceReset(uint64_t agent);
void hipProfilerStart(void), hipProfilerStop(void);
void hipLaunchKernel(uint64_t agent, uint64_t queue, uint64_t kernel, uint64_t ns);
void hipGraphLaunch(uint64_t kernel, uint64_t ns, uint64_t nodes);
void hipMemsetD32(uint64_t to, uint64_t words);
void hipMemcpyAsync(uint64_t to, uint64_t from, uint64_t bytes, int kind);
void hipMemcpy2D(uint64_t to, uint64_t from, uint64_t width, uint64_t height, int kind);
void hipMemcpy3D(uint64_t to, uint64_t from, uint64_t bytes);

/* The rest is between the mocks. An address holds its agent in its upper half. */
uint64_t heap_allocate(uint64_t agent, uint64_t bytes);
void heap_free(uint64_t first, uint64_t last);
void call_with_tracer(uint32_t operation, void (*body)(const uint64_t *), const uint64_t *arguments);
void tell_tracer(uint64_t agent, const char *kernel, uint64_t ns);
