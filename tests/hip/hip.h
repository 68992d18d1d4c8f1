// The few declarations that the test programs need, in place of ROCm's headers.
#pragma once
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define __global__ __attribute__((global))
struct dim3 {
    uint32_t x, y, z;
    dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};
typedef struct ihipStream_t *hipStream_t;
enum { HostToDevice = 1, DeviceToHost = 2, DeviceToDevice = 3 };
extern "C" {
int __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = nullptr);
int hipLaunchKernel(const void *, dim3, dim3, void **, size_t, hipStream_t);
int hipGetDeviceCount(int *), hipSetDevice(int), hipDeviceSynchronize(), hipGetLastError();
int hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned), hipFree(void *);
int hipMallocPitch(void **, size_t *, size_t, size_t), hipDeviceReset();
int hipMallocAsync(void **, size_t, hipStream_t), hipFreeAsync(void *, hipStream_t);
int hipMemcpy(void *, const void *, size_t, int), hipMemset(void *, int, size_t);
int hipStreamCreate(hipStream_t *), hipStreamSynchronize(hipStream_t), hipStreamDestroy(hipStream_t);
int hipStreamBeginCapture(hipStream_t, int), hipStreamEndCapture(hipStream_t, void **);
int hipGraphInstantiateWithFlags(void **, void *, unsigned long long), hipGraphLaunch(void *, hipStream_t);
int hipGetFuncBySymbol(void **, const void *), hipExtMallocWithFlags(void **, size_t, unsigned);
int hipModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, hipStream_t, void **, void **);
int hipExtModuleLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, hipStream_t, void **, void **,
                             void *, void *, unsigned);
void hipRegisterTracerCallback(int (*)(uint32_t domain, uint32_t operation, void *data));
}

#define CHECK(call) \
    do { if (int e = (call)) { fprintf(stderr, "%s failed: %d\n", #call, e); exit(1); } } while (0)

// The stand-in driver looks for this among a kernel's arguments.
struct Plant { uint64_t magic, ns, watts; };
inline Plant plant(uint64_t ns, uint64_t watts) { return {0x504c414e54454421, ns, watts}; }
struct Count { uint64_t magic, *counter, expected; };
inline Count count(void *counter, uint64_t expected) { return {0x434f554e54494e47, (uint64_t *)counter, expected}; }
