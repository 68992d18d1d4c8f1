/* A metric plug-in of each kind, all with planted values. One file serves under four names. */
#include <scorep/SCOREP_MetricPlugins.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t (*now)(void), begun;
static __thread uint64_t reads;

static int32_t initialize(void) { return 0; }
static void finalize(void) { fputs("finalized\n", stdout); }
static void set_clock(uint64_t (*clock)(void)) { now = clock; }
static int32_t add_counter(char *name) { return strcmp(name, "refused") ? 0 : -1; }

static void synchronize(bool is_responsible, SCOREP_MetricSynchronizationMode when) {
    if (is_responsible && when == SCOREP_METRIC_SYNCHRONIZATION_MODE_BEGIN) begun = now();
}

/* "watts" is a level in thousandths; any other but "unknown" is a running total. */
static SCOREP_Metric_Plugin_MetricProperties *describe(char *word) {
    SCOREP_Metric_Plugin_MetricProperties *list = calloc(2, sizeof *list);
    bool is_level = !strcmp(word, "watts");
    list->name = strcmp(word, "unknown") ? strdup(word) : NULL;
    list->mode = is_level ? SCOREP_METRIC_MODE_ABSOLUTE_POINT : SCOREP_METRIC_MODE_ACCUMULATED_START;
    list->value_type = SCOREP_METRIC_VALUE_UINT64;
    list->base = SCOREP_METRIC_BASE_DECIMAL;
    list->exponent = is_level ? -3 : 0;
    list->unit = is_level ? "W" : "reads";
    return list;
}

static uint64_t count_reads(int32_t id) { return id + ++reads; }
static bool seven(int32_t id, uint64_t *value) { return *value = 7 + id, true; }

/* 1 to 5 W, evenly over the run, and the last first. */
static uint64_t five_values(int32_t id, SCOREP_MetricTimeValuePair **list) {
    uint64_t step = (now() - begun) / 6;
    *list = malloc(5 * sizeof **list);
    for (int i = 1; i <= 5; i++) (*list)[5 - i] = (SCOREP_MetricTimeValuePair){begun + i * step, id + 1000 * i};
    return 5;
}

static SCOREP_Metric_Plugin_Info plugin(SCOREP_MetricSynchronicity sync, SCOREP_MetricPer per) {
    return (SCOREP_Metric_Plugin_Info){
        SCOREP_METRIC_PLUGIN_VERSION, per, sync, UINT64_MAX, initialize, finalize, describe, add_counter,
        count_reads, seven, set_clock, five_values, synchronize, {0}};
}

SCOREP_METRIC_PLUGIN_ENTRY(strict) { return plugin(SCOREP_METRIC_STRICTLY_SYNC, SCOREP_METRIC_PER_THREAD); }
SCOREP_METRIC_PLUGIN_ENTRY(optional) { return plugin(SCOREP_METRIC_SYNC, SCOREP_METRIC_PER_PROCESS); }
SCOREP_METRIC_PLUGIN_ENTRY(eager) { return plugin(SCOREP_METRIC_ASYNC_EVENT, SCOREP_METRIC_ONCE); }
SCOREP_METRIC_PLUGIN_ENTRY(late) { return plugin(SCOREP_METRIC_ASYNC, SCOREP_METRIC_PER_HOST); }
