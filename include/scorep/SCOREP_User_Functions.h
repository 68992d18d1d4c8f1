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

#ifdef __cplusplus
}

#define SCOREP_UNHOOKED __attribute__((__always_inline__, __no_instrument_function__))

/* A region that lasts as long as its scope. */
class SCOREP_User_RegionClass {
public:
    SCOREP_UNHOOKED SCOREP_User_RegionClass(SCOREP_User_RegionHandle *handle, const char *name,
                                            SCOREP_User_RegionType type, const char **,
                                            SCOREP_SourceFileHandle *, const char *, uint32_t) {
        SCOREP_User_RegionBegin(handle, NULL, NULL, name, type, NULL, 0);
        entered = *handle;
    }
    SCOREP_UNHOOKED ~SCOREP_User_RegionClass() { SCOREP_User_RegionEnd(entered); }

private:
    SCOREP_User_RegionHandle entered;
};

#undef SCOREP_UNHOOKED
#endif

#undef SCOREP_DEFINITION
#undef SCOREP_API

#endif
