/* cali::RegionProfile for C. Its times are those of the last fetch, in seconds.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_WRAPBUFFEREDREGIONPROFILE_H
#define ERGSCOPE_CALIPER_WRAPBUFFEREDREGIONPROFILE_H

#include "typesCaliper.h"

ERGSCOPE_CALI_API cali_BufferedRegionProfile *
cali_BufferedRegionProfile_new(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void cali_BufferedRegionProfile_delete(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void cali_BufferedRegionProfile_start(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void cali_BufferedRegionProfile_stop(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void cali_BufferedRegionProfile_clear(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void
cali_BufferedRegionProfile_fetch_exclusive_region_times(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API void
cali_BufferedRegionProfile_fetch_inclusive_region_times(cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API double
cali_BufferedRegionProfile_total_profiling_time(const cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API double
cali_BufferedRegionProfile_total_region_time(const cali_BufferedRegionProfile *self);
ERGSCOPE_CALI_API double cali_BufferedRegionProfile_region_time(cali_BufferedRegionProfile *self,
                                                                const char *region);

#endif
