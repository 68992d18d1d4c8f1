// What the examples need of ROCm's header.
#pragma once
#include "../../hip.h"

#define hipMemcpyHostToDevice HostToDevice
#define hipMemcpyDeviceToHost DeviceToHost
#define blockIdx (Index{__builtin_amdgcn_workgroup_id_x()})
#define threadIdx (Index{__builtin_amdgcn_workitem_id_x()})
#undef CHECK
struct Index { uint32_t x; };
extern "C" int hipMemcpyAsync(void *, const void *, size_t, int, hipStream_t), hipDeviceReset();
