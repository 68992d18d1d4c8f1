/* Caliper's interface, on ergscope. Link with -lcaliper.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_H
#define ERGSCOPE_CALIPER_CALI_H

#include "cali_definitions.h"
#include "caliper-config.h"
#include "common/cali_variant.h"

ERGSCOPE_CALI_API void cali_init(void);
ERGSCOPE_CALI_API int cali_is_initialized(void);
ERGSCOPE_CALI_API const char *cali_caliper_version(void);

/* Regions */

ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_begin_region(const char *name);
ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_end_region(const char *name);
ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_begin_phase(const char *name);
ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_end_phase(const char *name);
ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_begin_comm_region(const char *name);
ERGSCOPE_CALI_API ERGSCOPE_CALI_HOT void cali_end_comm_region(const char *name);
ERGSCOPE_CALI_API const char *cali_get_current_region_or(const char *otherwise);

/* Attributes */

ERGSCOPE_CALI_API cali_id_t cali_region_attr_id, cali_loop_attr_id, cali_phase_attr_id;
ERGSCOPE_CALI_API cali_id_t cali_annotation_attr_id;

ERGSCOPE_CALI_API cali_id_t cali_create_attribute(const char *name, cali_attr_type type,
                                                  int properties);
ERGSCOPE_CALI_API cali_id_t cali_create_attribute_with_metadata(const char *name,
                                                                cali_attr_type type, int properties,
                                                                int count, const cali_id_t keys[],
                                                                const cali_variant_t values[]);
ERGSCOPE_CALI_API cali_id_t cali_make_loop_iteration_attribute(const char *loop);
ERGSCOPE_CALI_API cali_id_t cali_find_attribute(const char *name);
ERGSCOPE_CALI_API const char *cali_attribute_name(cali_id_t attribute);
ERGSCOPE_CALI_API cali_attr_type cali_attribute_type(cali_id_t attribute);
ERGSCOPE_CALI_API int cali_attribute_properties(cali_id_t attribute);

ERGSCOPE_CALI_API void cali_begin(cali_id_t attribute);
ERGSCOPE_CALI_API void cali_begin_int(cali_id_t attribute, int value);
ERGSCOPE_CALI_API void cali_begin_double(cali_id_t attribute, double value);
ERGSCOPE_CALI_API void cali_begin_string(cali_id_t attribute, const char *value);
ERGSCOPE_CALI_API void cali_set(cali_id_t attribute, const void *value, size_t size);
ERGSCOPE_CALI_API void cali_set_int(cali_id_t attribute, int value);
ERGSCOPE_CALI_API void cali_set_double(cali_id_t attribute, double value);
ERGSCOPE_CALI_API void cali_set_string(cali_id_t attribute, const char *value);
ERGSCOPE_CALI_API void cali_end(cali_id_t attribute);
ERGSCOPE_CALI_API cali_variant_t cali_get(cali_id_t attribute);

ERGSCOPE_CALI_API void cali_begin_byname(const char *attribute);
ERGSCOPE_CALI_API void cali_begin_int_byname(const char *attribute, int value);
ERGSCOPE_CALI_API void cali_begin_double_byname(const char *attribute, double value);
ERGSCOPE_CALI_API void cali_begin_string_byname(const char *attribute, const char *value);
ERGSCOPE_CALI_API void cali_set_int_byname(const char *attribute, int value);
ERGSCOPE_CALI_API void cali_set_double_byname(const char *attribute, double value);
ERGSCOPE_CALI_API void cali_set_string_byname(const char *attribute, const char *value);
ERGSCOPE_CALI_API void cali_end_byname(const char *attribute);

/* Metadata of the run */

ERGSCOPE_CALI_API void cali_set_global_int_byname(const char *name, int value);
ERGSCOPE_CALI_API void cali_set_global_uint_byname(const char *name, uint64_t value);
ERGSCOPE_CALI_API void cali_set_global_double_byname(const char *name, double value);
ERGSCOPE_CALI_API void cali_set_global_string_byname(const char *name, const char *value);

/* Settings: a preset yields to the environment, and a set beats it. */

ERGSCOPE_CALI_API void cali_config_preset(const char *variable, const char *value);
ERGSCOPE_CALI_API void cali_config_set(const char *variable, const char *value);
ERGSCOPE_CALI_API void cali_config_allow_read_env(int allowed);

/* Channels */

typedef struct _cali_configset_t *cali_configset_t;

/* The list ends in {NULL, NULL}. */
ERGSCOPE_CALI_API cali_configset_t cali_create_configset(const char *settings[][2]);
ERGSCOPE_CALI_API void cali_configset_set(cali_configset_t set, const char *variable,
                                          const char *value);
ERGSCOPE_CALI_API void cali_delete_configset(cali_configset_t set);

ERGSCOPE_CALI_API cali_id_t cali_create_channel(const char *name, int flags, cali_configset_t set);
ERGSCOPE_CALI_API void cali_delete_channel(cali_id_t channel);
ERGSCOPE_CALI_API void cali_activate_channel(cali_id_t channel);
ERGSCOPE_CALI_API void cali_deactivate_channel(cali_id_t channel);
ERGSCOPE_CALI_API int cali_channel_is_active(cali_id_t channel);
ERGSCOPE_CALI_API cali_variant_t cali_channel_get(cali_id_t channel, cali_id_t attribute);
ERGSCOPE_CALI_API void cali_channel_flush(cali_id_t channel, int options);
ERGSCOPE_CALI_API void cali_flush(int options);

/* Snapshots */

/* Returns 0 to stop. */
typedef int (*cali_entry_proc_fn)(void *context, cali_id_t attribute, cali_variant_t value);

ERGSCOPE_CALI_API void cali_push_snapshot(int scope, int count, const cali_id_t attributes[],
                                          const cali_variant_t values[]);
ERGSCOPE_CALI_API void cali_channel_push_snapshot(cali_id_t channel, int scope, int count,
                                                  const cali_id_t attributes[],
                                                  const cali_variant_t values[]);
/* Returns the size that it needs, and fills the buffer only if that fits. */
ERGSCOPE_CALI_API size_t cali_channel_pull_snapshot(cali_id_t channel, int scope, size_t size,
                                                    unsigned char *buffer);
ERGSCOPE_CALI_API void cali_unpack_snapshot(const unsigned char *buffer, size_t *bytes_read,
                                            cali_entry_proc_fn visit, void *context);
ERGSCOPE_CALI_API void cali_find_all_in_snapshot(const unsigned char *buffer, cali_id_t attribute,
                                                 size_t *bytes_read, cali_entry_proc_fn visit,
                                                 void *context);
ERGSCOPE_CALI_API cali_variant_t cali_find_first_in_snapshot(const unsigned char *buffer,
                                                             cali_id_t attribute,
                                                             size_t *bytes_read);

#include "cali_macros.h"

#ifdef __cplusplus
extern "C++" {

#include <iostream>
#include <map>
#include <string>

#include "common/texts.h"

ERGSCOPE_CALI_API void ergscope_cali_report(cali_id_t channel, const char *query, int options,
                                            ergscope_cali_sink sink);

namespace cali {

typedef std::map<std::string, std::string> config_map_t;

inline cali_id_t create_channel(const char *name, int flags, const config_map_t &settings) {
    cali_configset_t set = cali_create_configset(nullptr);
    for (const auto &setting : settings)
        cali_configset_set(set, setting.first.c_str(), setting.second.c_str());
    cali_id_t channel = cali_create_channel(name, flags, set);
    cali_delete_configset(set);
    return channel;
}

inline void write_report_for_query(cali_id_t channel, const char *query, int options,
                                   std::ostream &out) {
    detail::Texts report;
    ergscope_cali_report(channel, query, options, report.sink());
    out << report.all.front();
}

} // namespace cali
}
#endif

#endif
