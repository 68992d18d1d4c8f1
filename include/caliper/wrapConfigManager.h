/* cali::ConfigManager for C.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_WRAPCONFIGMANAGER_H
#define ERGSCOPE_CALIPER_WRAPCONFIGMANAGER_H

#include "typesCaliper.h"

ERGSCOPE_CALI_API cali_ConfigManager *cali_ConfigManager_new(cali_ConfigManager *self);
ERGSCOPE_CALI_API void cali_ConfigManager_delete(cali_ConfigManager *self);
ERGSCOPE_CALI_API void cali_ConfigManager_set_default_parameter(cali_ConfigManager *self,
                                                                const char *option,
                                                                const char *value);
ERGSCOPE_CALI_API void cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager *self,
                                                                           const char *config,
                                                                           const char *option,
                                                                           const char *value);
ERGSCOPE_CALI_API void cali_ConfigManager_add_config_spec(cali_ConfigManager *self,
                                                          const char *json);
ERGSCOPE_CALI_API void cali_ConfigManager_add_option_spec(cali_ConfigManager *self,
                                                          const char *json);
ERGSCOPE_CALI_API void cali_ConfigManager_add(cali_ConfigManager *self, const char *config);
ERGSCOPE_CALI_API bool cali_ConfigManager_error(cali_ConfigManager *self);
ERGSCOPE_CALI_API void cali_ConfigManager_error_msg_bufferify(cali_ConfigManager *self,
                                                              cali_SHROUD_array *message);
ERGSCOPE_CALI_API void cali_ConfigManager_start(cali_ConfigManager *self);
ERGSCOPE_CALI_API void cali_ConfigManager_stop(cali_ConfigManager *self);
ERGSCOPE_CALI_API void cali_ConfigManager_flush(cali_ConfigManager *self);

#endif
