/* ergscope: the constants and structures that describe a metric of a Score-P plug-in.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_METRIC_TYPES_H
#define SCOREP_METRIC_TYPES_H

#include <stdint.h>

/* A value is always passed as 64 bits. */
typedef enum SCOREP_MetricValueType {
    SCOREP_METRIC_VALUE_INT64, SCOREP_METRIC_VALUE_UINT64, SCOREP_METRIC_VALUE_DOUBLE,
    SCOREP_INVALID_METRIC_VALUE_TYPE
} SCOREP_MetricValueType;

/* What a value is, and the time that it speaks of. */
typedef enum SCOREP_MetricMode {
    SCOREP_METRIC_MODE_ACCUMULATED_START, SCOREP_METRIC_MODE_ACCUMULATED_POINT,
    SCOREP_METRIC_MODE_ACCUMULATED_LAST, SCOREP_METRIC_MODE_ACCUMULATED_NEXT,
    SCOREP_METRIC_MODE_ABSOLUTE_POINT, SCOREP_METRIC_MODE_ABSOLUTE_LAST,
    SCOREP_METRIC_MODE_ABSOLUTE_NEXT, SCOREP_METRIC_MODE_RELATIVE_POINT,
    SCOREP_METRIC_MODE_RELATIVE_LAST, SCOREP_METRIC_MODE_RELATIVE_NEXT,
    SCOREP_INVALID_METRIC_MODE
} SCOREP_MetricMode;

/* Values are multiplied by this base to the power of their exponent. */
typedef enum SCOREP_MetricBase {
    SCOREP_METRIC_BASE_BINARY, SCOREP_METRIC_BASE_DECIMAL, SCOREP_INVALID_METRIC_BASE
} SCOREP_MetricBase;

/* Who reads it: each thread, or the main thread of each process, host or job. */
typedef enum SCOREP_MetricPer {
    SCOREP_METRIC_PER_THREAD, SCOREP_METRIC_PER_PROCESS, SCOREP_METRIC_PER_HOST,
    SCOREP_METRIC_ONCE, SCOREP_METRIC_PER_MAX
} SCOREP_MetricPer;

typedef enum SCOREP_MetricSynchronicity {
    SCOREP_METRIC_STRICTLY_SYNC, /* get_current_value, at every enter and exit */
    SCOREP_METRIC_SYNC,          /* get_optional_value, at those that are delta_t apart */
    SCOREP_METRIC_ASYNC_EVENT,   /* get_all_values, likewise and at the end */
    SCOREP_METRIC_ASYNC,         /* get_all_values, at the end */
    SCOREP_METRIC_SYNC_TYPE_MAX
} SCOREP_MetricSynchronicity;

/* ergscope gives BEGIN before main, also in MPI programs, and END at exit. */
typedef enum SCOREP_MetricSynchronizationMode {
    SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN, SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN_MPP,
    SCOREP_METRIC_SYNCHRONIZATION_MODE_END, SCOREP_METRIC_SYNCHRONIZATION_MODE_MAX
} SCOREP_MetricSynchronizationMode;

typedef struct SCOREP_MetricTimeValuePair {
    uint64_t timestamp; /* from the function that set_clock_function was given */
    uint64_t value;
} SCOREP_MetricTimeValuePair;

#endif
