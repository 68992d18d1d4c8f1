/* Caliper's C macros, attributes and globals. With an argument, a ConfigManager for it. */
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <errno.h>
#include <stdio.h>

static int show(void *context, cali_id_t attribute, cali_variant_t value) {
    (void)context;
    if (cali_variant_get_type(value) == CALI_TYPE_STRING)
        printf(" %s=%s", cali_attribute_name(attribute), (const char *)cali_variant_get_data(&value));
    else
        printf(" %s=%d", cali_attribute_name(attribute), cali_variant_to_int(value, NULL));
    return 1;
}

static void step(int number) {
    unsigned char snapshot[100];
    CALI_MARK_FUNCTION_BEGIN;
    if (number == 2 && cali_channel_pull_snapshot(0, 0, sizeof snapshot, snapshot) < 100) {
        printf("in %s:", cali_get_current_region_or("nothing"));
        cali_unpack_snapshot(snapshot, NULL, show, NULL);
    }
    CALI_MARK_FUNCTION_END;
}

int main(int argc, char **argv) {
    cali_ConfigManager manager;
    cali_id_t stage;
    int number;

    errno = 0;
    CALI_MARK_FUNCTION_BEGIN;
    cali_set_global_int_byname("size", -4);
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, argc > 1 ? argv[1] : "");
    if (cali_ConfigManager_error(&manager)) {
        cali_SHROUD_array message;
        cali_ConfigManager_error_msg_bufferify(&manager, &message);
        printf("%s\n", message.addr.ccharp);
        cali_SHROUD_memory_destructor(&message.cxx);
    }
    cali_ConfigManager_start(&manager);
    if (errno != 0) return 1;
    cali_set_global_string_byname("case", "big one");
    cali_set_global_double_byname("dt", 0.25);

    CALI_MARK_PHASE_BEGIN("solve");
    {
        CALI_MARK_LOOP_BEGIN(steps, "steps");
        for (number = 0; number < 3; number++) {
            CALI_MARK_ITERATION_BEGIN(steps, number);
            step(number);
            CALI_MARK_ITERATION_END(steps);
        }
        CALI_MARK_LOOP_END(steps);
    }
    stage = cali_create_attribute("stage", CALI_TYPE_STRING, CALI_ATTR_NESTED);
    cali_begin_string(stage, "first");
    cali_set_string(stage, "second");
    cali_begin_string_byname("mode", "fast");
    cali_end(stage);
    CALI_MARK_PHASE_END("solve");
    cali_end_byname("mode");
    cali_set_double_byname("residual", 0.5);
    CALI_MARK_FUNCTION_END;

    cali_ConfigManager_flush(&manager);
    cali_ConfigManager_delete(&manager);
    return 0;
}
