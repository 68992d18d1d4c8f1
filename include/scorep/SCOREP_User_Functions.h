/* ergscope: the functions behind the macros of SCOREP_User.h, which libscorep.so has.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_USER_FUNCTIONS_H
#define SCOREP_USER_FUNCTIONS_H

#include <stdbool.h>

#include "SCOREP_User_Types.h"
#include "SCOREP_User_Variables.h"

/* Calls go straight through the global offset table, saving a jump each. */
#if defined(__has_attribute)
#if __has_attribute(__noplt__)
#define SCOREP_API __attribute__((__noplt__, __nothrow__, __visibility__("default")))
#endif
#endif
#ifndef SCOREP_API
#define SCOREP_API __attribute__((__nothrow__, __visibility__("default")))
#endif

/* Only the handle and the name are read. */
#define SCOREP_DEFINITION                                                                     \
    SCOREP_User_RegionHandle *handle, const char **last_file_name,                            \
        SCOREP_SourceFileHandle *last_file, const char *name, SCOREP_User_RegionType type,    \
        const char *file, uint32_t line

#ifdef __cplusplus
extern "C" {
#endif

SCOREP_API void SCOREP_User_RegionInit(SCOREP_DEFINITION);
SCOREP_API void SCOREP_User_RegionBegin(SCOREP_DEFINITION);
SCOREP_API void SCOREP_User_RegionEnter(SCOREP_User_RegionHandle handle);
SCOREP_API void SCOREP_User_RegionEnd(SCOREP_User_RegionHandle handle);
SCOREP_API void SCOREP_User_RegionByNameBegin(const char *name, SCOREP_User_RegionType type,
                                              const char *file, uint32_t line);
SCOREP_API void SCOREP_User_RegionByNameEnd(const char *name);

/* A number becomes a metric's value, and text the mark "name=value". */
SCOREP_API void SCOREP_User_ParameterInt64(SCOREP_User_ParameterHandle *, const char *name, int64_t);
SCOREP_API void SCOREP_User_ParameterUint64(SCOREP_User_ParameterHandle *, const char *name, uint64_t);
SCOREP_API void SCOREP_User_ParameterString(SCOREP_User_ParameterHandle *, const char *name,
                                            const char *value);

SCOREP_API void SCOREP_User_InitMetric(SCOREP_SamplingSetHandle *metric, const char *name,
                                       const char *unit, SCOREP_User_MetricType type, int8_t context);
SCOREP_API void SCOREP_User_TriggerMetricInt64(SCOREP_SamplingSetHandle metric, int64_t value);
SCOREP_API void SCOREP_User_TriggerMetricUint64(SCOREP_SamplingSetHandle metric, uint64_t value);
SCOREP_API void SCOREP_User_TriggerMetricDouble(SCOREP_SamplingSetHandle metric, double value);

/* For the whole process. */
SCOREP_API void SCOREP_User_EnableRecording(void);
SCOREP_API void SCOREP_User_DisableRecording(void);
SCOREP_API bool SCOREP_User_RecordingEnabled(void);

/* These record nothing, and the run says so. */
SCOREP_API void SCOREP_User_RegionSetGroup(SCOREP_User_RegionHandle handle, const char *group);
SCOREP_API void SCOREP_User_RewindRegionBegin(SCOREP_DEFINITION);
SCOREP_API void SCOREP_User_RewindRegionEnter(SCOREP_User_RegionHandle handle);
SCOREP_API void SCOREP_User_RewindRegionEnd(SCOREP_User_RegionHandle handle, bool discards);
SCOREP_API void SCOREP_User_CartTopologyCreate(SCOREP_User_CartesianTopologyHandle *,
                                               const char *name, uint32_t dimensions);
SCOREP_API void SCOREP_User_CartTopologyAddDim(SCOREP_User_CartesianTopologyHandle, uint32_t size,
                                               bool is_periodic, const char *name);
SCOREP_API void SCOREP_User_CartTopologyInit(SCOREP_User_CartesianTopologyHandle);
SCOREP_API void SCOREP_User_CartTopologySetCoords(SCOREP_User_CartesianTopologyHandle,
                                                  uint32_t dimensions, ...);

/* The macros go straight to the recorder, which saves a call on each side of a region. */
SCOREP_API void scorep_enter_(uint32_t region) __asm__("ergscope_enter");
SCOREP_API void scorep_exit_(uint32_t region) __asm__("ergscope_exit");
SCOREP_API void scorep_open_(const char *name) __asm__("ergscope_begin");
SCOREP_API void scorep_close_(const char *name) __asm__("ergscope_end");
__attribute__((__visibility__("default"))) extern volatile unsigned char
    scorep_is_dormant_ __asm__("ergscope_is_unmeasured");

#define SCOREP_UNHOOKED __attribute__((__always_inline__, __no_instrument_function__))

/* A handle is the recorder's number for the region, and stays NULL while nothing is measured. */
SCOREP_UNHOOKED static __inline__ void scorep_begin_(SCOREP_User_RegionHandle *handle, const char *name) {
    if (*handle) scorep_enter_((uint32_t)(uintptr_t)*handle);
    else if (!scorep_is_dormant_) SCOREP_User_RegionBegin(handle, NULL, NULL, name, 0, NULL, 0);
}

SCOREP_UNHOOKED static __inline__ void scorep_end_(SCOREP_User_RegionHandle handle) {
    if (handle) scorep_exit_((uint32_t)(uintptr_t)handle);
}

SCOREP_UNHOOKED static __inline__ void scorep_begin_by_name_(const char *name) {
    if (!scorep_is_dormant_) scorep_open_(name);
}

SCOREP_UNHOOKED static __inline__ void scorep_end_by_name_(const char *name) {
    if (!scorep_is_dormant_) scorep_close_(name);
}

#ifdef __cplusplus
}

/* A region that lasts as long as its scope. */
class SCOREP_User_RegionClass {
public:
    SCOREP_UNHOOKED SCOREP_User_RegionClass(SCOREP_User_RegionHandle *handle, const char *name,
                                            SCOREP_User_RegionType, const char **,
                                            SCOREP_SourceFileHandle *, const char *, uint32_t) {
        scorep_begin_(handle, name);
        entered = *handle;
    }
    SCOREP_UNHOOKED ~SCOREP_User_RegionClass() { scorep_end_(entered); }

private:
    SCOREP_User_RegionHandle entered;
};
#endif

#undef SCOREP_UNHOOKED
#undef SCOREP_DEFINITION
#undef SCOREP_API

#endif
