/* ergscope: two variables that direct callers of SCOREP_User_RegionBegin pass. Nothing reads them.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef SCOREP_USER_VARIABLES_H
#define SCOREP_USER_VARIABLES_H

#include "SCOREP_PublicTypes.h"

__attribute__((__unused__)) static SCOREP_SourceFileHandle SCOREP_User_LastFileHandle;
__attribute__((__unused__)) static const char *SCOREP_User_LastFileName;

#endif
