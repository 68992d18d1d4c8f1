/* ergscope: the handle types that Score-P's other headers use.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_PUBLICTYPES_H
#define SCOREP_PUBLICTYPES_H

#include <stdint.h>

typedef uint32_t SCOREP_AnyHandle;
typedef SCOREP_AnyHandle SCOREP_SourceFileHandle, SCOREP_MetricHandle, SCOREP_SamplingSetHandle,
    SCOREP_RegionHandle;
typedef uint32_t SCOREP_LineNo;

#define SCOREP_INVALID_SOURCE_FILE 0
#define SCOREP_INVALID_METRIC 0
#define SCOREP_INVALID_SAMPLING_SET 0
#define SCOREP_INVALID_REGION 0
#define SCOREP_INVALID_LINE_NO 0

#endif
