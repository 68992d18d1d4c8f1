/* Caliper's ConfigManager, for C and C++.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALI_MANAGER_H
#define ERGSCOPE_CALIPER_CALI_MANAGER_H

#include "wrapConfigManager.h"

#ifdef __cplusplus
extern "C++" {
#include "ConfigManager.h"
}
#endif

#endif
