/* ergscope: Score-P's annotations for C and C++.
 *
 *     scorep --user gcc app.c -o app
 *
 * Without --user, which defines SCOREP_USER_ENABLE, every macro is empty. Like Score-P's, each
 * brings its own semicolon.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_USER_H
#define SCOREP_USER_H

#ifndef SCOREP_USER_FUNCTION_NAME
#define SCOREP_USER_FUNCTION_NAME __func__
#endif

#ifdef SCOREP_USER_ENABLE
#include "SCOREP_User_Functions.h"
#define SCOREP_IF_USER_(...) __VA_ARGS__
#define SCOREP_RECORDING_IS_ON() SCOREP_User_RecordingEnabled()
#else
#define SCOREP_IF_USER_(...)
#define SCOREP_RECORDING_IS_ON() 0
#endif

#define SCOREP_RECORDING_ON() SCOREP_IF_USER_(SCOREP_User_EnableRecording();)
#define SCOREP_RECORDING_OFF() SCOREP_IF_USER_(SCOREP_User_DisableRecording();)

/* Regions by handle. The name counts only the first time. */
#define SCOREP_USER_GLOBAL_REGION_DEFINE(h) SCOREP_IF_USER_(SCOREP_User_RegionHandle h = NULL;)
#define SCOREP_USER_GLOBAL_REGION_EXTERNAL(h) SCOREP_IF_USER_(extern SCOREP_User_RegionHandle h;)
#define SCOREP_USER_REGION_DEFINE(h) SCOREP_IF_USER_(static SCOREP_User_RegionHandle h = NULL;)
#define SCOREP_USER_REGION_INIT(h, name, type) \
    SCOREP_IF_USER_(SCOREP_User_RegionInit(&h, NULL, NULL, name, type, NULL, 0);)
#define SCOREP_USER_REGION_BEGIN(h, name, type) SCOREP_IF_USER_((void)(type), scorep_begin_(&h, name);)
#define SCOREP_USER_REGION_ENTER(h) SCOREP_IF_USER_(SCOREP_User_RegionEnter(h);)
#define SCOREP_USER_REGION_END(h) SCOREP_IF_USER_(scorep_end_(h);)

/* Regions by name. The text counts, not the pointer. */
#define SCOREP_USER_REGION_BY_NAME_BEGIN(name, type) \
    SCOREP_IF_USER_((void)(type), scorep_begin_by_name_(name);)
#define SCOREP_USER_REGION_BY_NAME_END(name) SCOREP_IF_USER_(scorep_end_by_name_(name);)

/* A region named after the function. */
#define SCOREP_USER_FUNC_DEFINE()
#define SCOREP_USER_FUNC_BEGIN()                                               \
    SCOREP_USER_REGION_DEFINE(scorep_function_)                                \
    SCOREP_USER_REGION_BEGIN(scorep_function_, SCOREP_USER_FUNCTION_NAME,      \
                             SCOREP_USER_REGION_TYPE_FUNCTION)
#define SCOREP_USER_FUNC_END() SCOREP_USER_REGION_END(scorep_function_)

/* A region that ends with its scope; nothing in C. */
#ifdef __cplusplus
#define SCOREP_USER_REGION(name, type)              \
    SCOREP_USER_REGION_DEFINE(scorep_scope_handle_) \
    SCOREP_IF_USER_(                                \
        SCOREP_User_RegionClass scorep_scope_(&scorep_scope_handle_, name, type, NULL, NULL, NULL, 0);)
#else
#define SCOREP_USER_REGION(name, type)
#endif

#define SCOREP_USER_PARAMETER_INT64(name, value) \
    SCOREP_IF_USER_({ SCOREP_User_ParameterInt64(NULL, name, value); })
#define SCOREP_USER_PARAMETER_UINT64(name, value) \
    SCOREP_IF_USER_({ SCOREP_User_ParameterUint64(NULL, name, value); })
#define SCOREP_USER_PARAMETER_STRING(name, value) \
    SCOREP_IF_USER_({ SCOREP_User_ParameterString(NULL, name, value); })

#define SCOREP_USER_METRIC_GLOBAL(m) SCOREP_IF_USER_(SCOREP_SamplingSetHandle m = 0;)
#define SCOREP_USER_METRIC_EXTERNAL(m) SCOREP_IF_USER_(extern SCOREP_SamplingSetHandle m;)
#define SCOREP_USER_METRIC_LOCAL(m) SCOREP_IF_USER_(static SCOREP_SamplingSetHandle m = 0;)
#define SCOREP_USER_METRIC_INIT(m, name, unit, type, context) \
    SCOREP_IF_USER_(SCOREP_User_InitMetric(&m, name, unit, type, context);)
#define SCOREP_USER_METRIC_INT64(m, value) SCOREP_IF_USER_(SCOREP_User_TriggerMetricInt64(m, value);)
#define SCOREP_USER_METRIC_UINT64(m, value) SCOREP_IF_USER_(SCOREP_User_TriggerMetricUint64(m, value);)
#define SCOREP_USER_METRIC_DOUBLE(m, value) SCOREP_IF_USER_(SCOREP_User_TriggerMetricDouble(m, value);)

/* Rewinding and topologies compile and record nothing, and the run says so. */
#define SCOREP_USER_REWIND_DEFINE(h) SCOREP_USER_REGION_DEFINE(h)
#define SCOREP_USER_REWIND_POINT(h, name) \
    SCOREP_IF_USER_(SCOREP_User_RewindRegionBegin(&h, NULL, NULL, name, 0, NULL, 0);)
#define SCOREP_USER_REWIND_CHECK(h, discards) SCOREP_IF_USER_(SCOREP_User_RewindRegionEnd(h, discards);)

#define SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(t)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(t, name, dimensions)  \
    SCOREP_IF_USER_(SCOREP_User_CartesianTopologyHandle t = NULL; \
                    SCOREP_User_CartTopologyCreate(&t, name, dimensions);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(t, size, is_periodic, name) \
    SCOREP_IF_USER_(SCOREP_User_CartTopologyAddDim(t, size, is_periodic, name);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(t) SCOREP_IF_USER_(SCOREP_User_CartTopologyInit(t);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(t, dimensions, ...) \
    SCOREP_IF_USER_(SCOREP_User_CartTopologySetCoords(t, dimensions, __VA_ARGS__);)

#endif
