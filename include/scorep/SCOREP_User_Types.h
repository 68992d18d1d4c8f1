/* ergscope: the types and constants of Score-P's annotations.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_USER_TYPES_H
#define SCOREP_USER_TYPES_H

#include <stddef.h>

#include "SCOREP_PublicTypes.h"

/* A number in the shape of a pointer. It points to nothing. */
typedef struct SCOREP_User_Region *SCOREP_User_RegionHandle;
typedef struct SCOREP_User_Topology *SCOREP_User_CartesianTopologyHandle;
typedef uint64_t SCOREP_User_ParameterHandle;
typedef uint32_t SCOREP_User_RegionType, SCOREP_User_MetricType;

#define SCOREP_USER_INVALID_REGION NULL
#define SCOREP_USER_INVALID_CARTESIAN_TOPOLOGY NULL
#define SCOREP_USER_INVALID_PARAMETER -1
#define SCOREP_USER_INVALID_TOPOLOGY -1

/* Every type is recorded alike. */
#define SCOREP_USER_REGION_TYPE_COMMON 0
#define SCOREP_USER_REGION_TYPE_FUNCTION 1
#define SCOREP_USER_REGION_TYPE_LOOP 2
#define SCOREP_USER_REGION_TYPE_DYNAMIC 4
#define SCOREP_USER_REGION_TYPE_PHASE 8

#define SCOREP_USER_METRIC_TYPE_INT64 0
#define SCOREP_USER_METRIC_TYPE_UINT64 1
#define SCOREP_USER_METRIC_TYPE_DOUBLE 2
#define SCOREP_USER_METRIC_CONTEXT_GLOBAL 0
#define SCOREP_USER_METRIC_CONTEXT_CALLPATH 1

#endif
