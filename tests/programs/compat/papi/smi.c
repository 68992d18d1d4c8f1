/* Compares rocm_smi's events with what AMD's own library says of each device, and counts those. */
#include <rocm_smi/rocm_smi.h>

#include "check.h"

static long long value(const char *format, unsigned device) {
    char name[PAPI_MAX_STR_LEN];
    int set = PAPI_NULL;
    long long value;
    sprintf(name, format, device);
    CHECK(!PAPI_create_eventset(&set) && !PAPI_add_named_event(set, name) && !PAPI_start(set) && !PAPI_stop(set, &value));
    return value;
}

int main(void) {
    uint32_t devices, busy;
    CHECK(PAPI_library_init(PAPI_VER_CURRENT) > 0 && !rsmi_init(0) && !rsmi_num_monitor_devices(&devices));
    for (unsigned device = 0; device < devices; device++) {
        uint64_t counts, time, bytes, microwatts;
        int64_t temperature;
        float microjoules;
        CHECK(!rsmi_dev_energy_count_get(device, &counts, &microjoules, &time));
        CHECK(llabs(value("rocm_smi:::energy_count:device=%u", device) - (long long)(counts * 1e6 / 65536)) <= 1);
        CHECK(!rsmi_dev_busy_percent_get(device, &busy) && value("rocm_smi:::busy_percent:device=%u", device) == busy);
        CHECK(!rsmi_dev_memory_total_get(device, RSMI_MEM_TYPE_VRAM, &bytes));
        CHECK(value("rocm_smi:::mem_total_VRAM:device=%u", device) == (long long)bytes);
        CHECK(!rsmi_dev_temp_metric_get(device, RSMI_TEMP_TYPE_JUNCTION, RSMI_TEMP_CURRENT, &temperature));
        CHECK(value("rocm_smi:::temp_current:device=%u:sensor=1", device) == temperature);
        if (!rsmi_dev_power_ave_get(device, 0, &microwatts))
            CHECK(value("rocm_smi:::power_average:device=%u:sensor=0", device) == (long long)microwatts);
    }
    printf("%u\n", devices);
}
