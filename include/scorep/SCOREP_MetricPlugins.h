/* ergscope: what a Score-P metric plug-in is built against.
 *
 * SCOREP_METRIC_PLUGINS=NAME loads libNAME.so, which defines SCOREP_METRIC_PLUGIN_ENTRY(NAME).
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_METRIC_PLUGINS_H
#define SCOREP_METRIC_PLUGINS_H

#include <stdbool.h>

#include "SCOREP_MetricTypes.h"

#define SCOREP_METRIC_PLUGIN_VERSION 1

#ifdef __cplusplus
#define SCOREP_METRIC_PLUGIN_LINKAGE_ extern "C"
#else
#define SCOREP_METRIC_PLUGIN_LINKAGE_
#endif
#define SCOREP_METRIC_PLUGIN_ENTRY(name) \
    SCOREP_METRIC_PLUGIN_LINKAGE_ SCOREP_Metric_Plugin_Info SCOREP_MetricPlugin_##name##_get_info(void)

typedef struct SCOREP_Metric_Plugin_MetricProperties {
    char *name; /* NULL ends a list of them */
    char *description;
    SCOREP_MetricMode mode;
    SCOREP_MetricValueType value_type;
    SCOREP_MetricBase base;
    int64_t exponent;
    char *unit;
} SCOREP_Metric_Plugin_MetricProperties;

typedef struct SCOREP_Metric_Plugin_Info {
    uint32_t plugin_version;
    SCOREP_MetricPer run_per;
    SCOREP_MetricSynchronicity sync;
    uint64_t delta_t;             /* in the clock's ticks */
    int32_t (*initialize)(void);  /* 0 is success */
    void (*finalize)(void);
    /* The metrics that one word of SCOREP_METRIC_<NAME> stands for. */
    SCOREP_Metric_Plugin_MetricProperties *(*get_event_info)(char *word);
    int32_t (*add_counter)(char *name); /* the id for the readers; negative on failure */
    uint64_t (*get_current_value)(int32_t id);
    bool (*get_optional_value)(int32_t id, uint64_t *value);
    void (*set_clock_function)(uint64_t (*now)(void));
    /* The list comes from malloc, and the caller frees it. */
    uint64_t (*get_all_values)(int32_t id, SCOREP_MetricTimeValuePair **list);
    void (*synchronize)(bool is_responsible, SCOREP_MetricSynchronizationMode when);
    uint64_t reserved[92];
} SCOREP_Metric_Plugin_Info;

#endif
