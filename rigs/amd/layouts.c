/* The sizes, offsets and constants that the AMD adapters rely on. It compiles if a ROCm's headers agree:
 *
 *     cc -fsyntax-only -D__HIP_PLATFORM_AMD__ -I$ROCM_PATH/include rigs/amd/layouts.c
 *
 * -DFEW_HEADERS leaves out what the copy in Triton's wheel lacks. */
#include <stddef.h>

#include <hsa/hsa_ext_amd.h>
#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/buffer_tracing.h>
#include <rocprofiler-sdk/callback_tracing.h>
#include <rocprofiler-sdk/external_correlation.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/version.h>
#ifndef FEW_HEADERS
#include <rocprofiler-sdk/rocprofiler.h>
#endif

#define V1 ROCPROFILER_VERSION_MAJOR
#define SINCE(minor) (V1 || ROCPROFILER_VERSION_MINOR >= minor)
#define HOLDS(condition) _Static_assert(condition, #condition);
#define IS(name, value) HOLDS(ROCPROFILER_##name == (value))
#define SIZE(type, bytes) HOLDS(sizeof(rocprofiler_##type##_t) == (bytes))
#define AT(type, field, offset) HOLDS(offsetof(rocprofiler_##type##_t, field) == (offset))

HOLDS(offsetof(hsa_amd_pointer_info_t, type) == 4 && offsetof(hsa_amd_pointer_info_t, sizeInBytes) == 24)
HOLDS(offsetof(hsa_amd_pointer_info_t, agentOwner) == 40)
HOLDS(HSA_EXT_POINTER_TYPE_UNKNOWN == 0 && HSA_EXT_POINTER_TYPE_LOCKED == 2 && HSA_DEVICE_TYPE_GPU == 1)
HOLDS(HSA_AGENT_INFO_DEVICE == 17 && HSA_AMD_AGENT_INFO_DRIVER_NODE_ID == 0xA004)

SIZE(tool_configure_result, 32) AT(tool_configure_result, initialize, 8) AT(tool_configure_result, finalize, 16)
IS(AGENT_INFO_VERSION_0, 1) IS(AGENT_TYPE_GPU, 2)
AT(agent_v0, id, 8) AT(agent_v0, type, 16) AT(agent_v0, name, 248) AT(agent_v0, node_id, 280)
#if SINCE(6)
AT(agent_v0, runtime_visibility, 292)
#endif
HOLDS((sizeof(rocprofiler_agent_v0_t) >= 304) == SINCE(6))
IS(STATUS_ERROR_SERVICE_ALREADY_CONFIGURED, 14 + SINCE(5)) IS(STATUS_ERROR_NOT_IMPLEMENTED, 16 + SINCE(5))
IS(STATUS_ERROR_INCOMPATIBLE_KERNEL, 27 + SINCE(5)) IS(STATUS_ERROR_NOT_AVAILABLE, 36 + SINCE(5))

/* Callbacks */
IS(CALLBACK_TRACING_HSA_CORE_API, 1) IS(CALLBACK_TRACING_HSA_AMD_EXT_API, 2) IS(CALLBACK_TRACING_HIP_RUNTIME_API, 5)
IS(CALLBACK_TRACING_CODE_OBJECT, 10) IS(CODE_OBJECT_LOAD, 1) IS(CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, 2)
IS(CALLBACK_TRACING_KERNEL_DISPATCH, 12) IS(KERNEL_DISPATCH_ENQUEUE, 1)
IS(CALLBACK_PHASE_ENTER, 1) IS(CALLBACK_PHASE_LOAD, 1) IS(CODE_OBJECT_STORAGE_TYPE_MEMORY, 2)
#define EVENT(field, offset) AT(callback_tracing_record, field, offset)
SIZE(callback_tracing_record, 56 + 8 * V1) EVENT(correlation_id.internal, 16) EVENT(correlation_id.external, 24)
EVENT(kind, 32 + 8 * V1) EVENT(operation, 36 + 8 * V1) EVENT(phase, 40 + 8 * V1) EVENT(payload, 48 + 8 * V1)
#define OBJECT(field, offset) AT(callback_tracing_code_object_load_data, field, offset)
SIZE(callback_tracing_code_object_load_data, 88) OBJECT(code_object_id, 8) OBJECT(rocp_agent, 16) OBJECT(uri, 32)
OBJECT(load_base, 40) OBJECT(load_size, 48) OBJECT(load_delta, 56) OBJECT(storage_type, 64)
OBJECT(memory_base, 72) OBJECT(memory_size, 80)
#define SYMBOL(field, offset) AT(callback_tracing_code_object_kernel_symbol_register_data, field, offset)
SYMBOL(kernel_id, 8) SYMBOL(kernel_name, 24) SYMBOL(arch_vgpr_count, 60) SYMBOL(accum_vgpr_count, 64)

/* Calls' arguments, by their position */
#define HIP(call, field, position) AT(callback_tracing_hip_api_data, args.hip##call.field, 8 + 8 * position)
#define BOTH(call, field, position) HIP(call, field, position) HIP(call##Async, field, position)
BOTH(Memcpy, src, 1) BOTH(Memcpy, sizeBytes, 2) BOTH(Memcpy, kind, 3) HIP(MemcpyWithStream, kind, 3)
BOTH(MemcpyToSymbol, sizeBytes, 2) BOTH(MemcpyToSymbol, kind, 4) BOTH(MemcpyFromSymbol, kind, 4)
BOTH(Memcpy2D, src, 2) BOTH(Memcpy2D, width, 4) BOTH(Memcpy2D, height, 5) BOTH(Memcpy2D, kind, 6)
BOTH(MemcpyHtoD, sizeBytes, 2) BOTH(MemcpyDtoH, sizeBytes, 2) BOTH(MemcpyDtoD, src, 1) BOTH(MemcpyDtoD, sizeBytes, 2)
BOTH(MemcpyPeer, src, 2) BOTH(MemcpyPeer, sizeBytes, 4) BOTH(Memset, sizeBytes, 2) BOTH(MemsetD8, count, 2)
BOTH(MemsetD16, count, 2) BOTH(MemsetD32, count, 2) BOTH(Memset2D, width, 3) BOTH(Memset2D, height, 4)
HIP(Malloc, ptr, 0) BOTH(Malloc, size, 1) HIP(MallocFromPoolAsync, size, 1) HIP(ExtMallocWithFlags, sizeBytes, 1)
HIP(MallocPitch, ptr, 0) HIP(MemAllocPitch, dptr, 0) HIP(Malloc3D, pitchedDevPtr, 0) HIP(FreeAsync, dev_ptr, 0)
HOLDS(offsetof(hipPitchedPtr, ptr) == 0 && hipMemcpyDeviceToDevice == 3 && hipMemcpyDefault == 4)

/* Records */
IS(BUFFER_POLICY_LOSSLESS, 2) IS(BUFFER_CATEGORY_TRACING, 1) IS(BUFFER_CATEGORY_PC_SAMPLING, 2)
IS(BUFFER_TRACING_MEMORY_COPY, 10) IS(BUFFER_TRACING_KERNEL_DISPATCH, 11)
IS(EXTERNAL_CORRELATION_REQUEST_MEMORY_COPY, 10) IS(EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH, 11)
AT(record_header, category, 0) AT(record_header, kind, 4) AT(record_header, payload, 8)
#define SPAN(type) AT(type, correlation_id.external, 24) AT(type, start_timestamp, 40) AT(type, end_timestamp, 48)
SPAN(buffer_tracing_kernel_dispatch_record) AT(buffer_tracing_kernel_dispatch_record, dispatch_info, 56)
#define DISPATCH(field, offset) AT(kernel_dispatch_info, field, offset)
SIZE(kernel_dispatch_info, 128) DISPATCH(agent_id, 8) DISPATCH(queue_id, 16) DISPATCH(kernel_id, 24)
DISPATCH(dispatch_id, 32) DISPATCH(private_segment_size, 40) DISPATCH(group_segment_size, 44)
DISPATCH(workgroup_size, 48) DISPATCH(grid_size, 60)

/* Counters and samples */
#if V1
#define rocprofiler_record_counter_t rocprofiler_counter_record_t
IS(PC_SAMPLING_RECORD_INVALID_SAMPLE, 1) IS(PC_SAMPLING_RECORD_STOCHASTIC_V0_SAMPLE, 3)
#endif
IS(COUNTER_INFO_VERSION_0, 1) SIZE(record_counter, SINCE(5) ? 40 : 32)
AT(record_counter, id, 0) AT(record_counter, counter_value, 8) AT(record_counter, dispatch_id, 16)
IS(PC_SAMPLING_METHOD_STOCHASTIC, 1) IS(PC_SAMPLING_METHOD_HOST_TRAP, 2)
IS(PC_SAMPLING_UNIT_INSTRUCTIONS, 1) IS(PC_SAMPLING_UNIT_CYCLES, 2)
#if SINCE(6)
IS(PC_SAMPLING_RECORD_HOST_TRAP_V0_SAMPLE, 1 + V1)
#else
IS(PC_SAMPLING_RECORD_SAMPLE, 1)
#endif

#ifndef FEW_HEADERS
AT(callback_tracing_kernel_dispatch_data, dispatch_info, 24)
#define HSA(call, field, position) AT(callback_tracing_hsa_api_data, args.hsa_##call.field, 8 + 8 * position)
HSA(memory_allocate, size, 1) HSA(memory_allocate, ptr, 2) HSA(memory_free, ptr, 0)
HSA(amd_memory_pool_allocate, size, 1) HSA(amd_memory_pool_allocate, ptr, 3) HSA(amd_memory_pool_free, ptr, 0)
#define COPY(field, offset) AT(buffer_tracing_memory_copy_record, field, offset)
SPAN(buffer_tracing_memory_copy_record) COPY(dst_agent_id, 56) COPY(src_agent_id, 64) COPY(bytes, 72)
#define INFO(field, offset) AT(counter_info_v0, field, offset)
SIZE(counter_info_v0, 48) INFO(name, 8) INFO(description, 16) INFO(block, 24) INFO(expression, 32)
#define OFFER(field, offset) AT(pc_sampling_configuration, field, offset)
SIZE(pc_sampling_configuration, 40) OFFER(method, 8) OFFER(unit, 12) OFFER(min_interval, 16) OFFER(max_interval, 24)
OFFER(flags, 32)

#if !SINCE(5)
SIZE(profile_counting_dispatch_data, 152) AT(profile_counting_dispatch_data, dispatch_info, 24)
SIZE(pc_sampling_record, 80) AT(pc_sampling_record, pc, 16) AT(pc_sampling_record, correlation_id.external, 64)
IS(PC_SAMPLING_RECORD_CODE_OBJECT_LOAD_MARKER, 2) IS(PC_SAMPLING_RECORD_CODE_OBJECT_UNLOAD_MARKER, 3)
#else
SIZE(dispatch_counting_service_data, 168) AT(dispatch_counting_service_data, dispatch_info, 40)
#endif
#if SINCE(6)
#define TRAP(field, offset) AT(pc_sampling_record_host_trap_v0, field, offset)
SIZE(pc_sampling_record_host_trap_v0, 88) TRAP(pc.code_object_id, 16) TRAP(pc.code_object_offset, 24)
TRAP(correlation_id.external, 64)
#elif SINCE(5)
SIZE(pc_sampling_record, 88) AT(pc_sampling_record, pc.loaded_code_object_id, 16)
AT(pc_sampling_record, pc.loaded_code_object_offset, 24) AT(pc_sampling_record, correlation_id.external, 72)
#endif
#if V1
#define RANDOM(field, offset) AT(pc_sampling_record_stochastic_v0, field, offset)
SIZE(pc_sampling_record_stochastic_v0, 104) RANDOM(pc.code_object_id, 24) RANDOM(pc.code_object_offset, 32)
RANDOM(correlation_id.external, 88) RANDOM(snapshot, 96) IS(PC_SAMPLING_CONFIGURATION_FLAGS_INTERVAL_POW2, 1)
/* The next byte begins with the bit `wave_issued`, as the snapshot does with the four of the reason. */
RANDOM(wave_in_group, 9)
#define STALL(name, value) IS(PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_##name, value)
STALL(NO_INSTRUCTION_AVAILABLE, 1) STALL(ALU_DEPENDENCY, 2) STALL(WAITCNT, 3) STALL(INTERNAL_INSTRUCTION, 4)
STALL(BARRIER_WAIT, 5) STALL(ARBITER_NOT_WIN, 6) STALL(ARBITER_WIN_EX_STALL, 7) STALL(OTHER_WAIT, 8) STALL(SLEEP_WAIT, 9)
#endif
#endif
