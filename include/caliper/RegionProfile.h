/* The regions' times, for the program itself to read.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_REGIONPROFILE_H
#define ERGSCOPE_CALIPER_REGIONPROFILE_H

#include <tuple>

#include "cali.h"
#include "wrapBufferedRegionProfile.h"

ERGSCOPE_CALI_API void ergscope_cali_fetch_times(cali_BufferedRegionProfile *profile,
                                                 const char *attribute, bool inclusive,
                                                 ergscope_cali_sink names);

namespace cali {

class RegionProfile {
public:
    /* Seconds: by name, in those regions, and in all. */
    typedef std::tuple<std::map<std::string, double>, double, double> region_profile_t;

    RegionProfile() { cali_BufferedRegionProfile_new(&profile_); }
    virtual ~RegionProfile() { cali_BufferedRegionProfile_delete(&profile_); }
    RegionProfile(const RegionProfile &) = delete;
    RegionProfile &operator=(const RegionProfile &) = delete;

    void start() { cali_BufferedRegionProfile_start(&profile_); }
    void stop() { cali_BufferedRegionProfile_stop(&profile_); }
    void clear() { cali_BufferedRegionProfile_clear(&profile_); }

    /* Of the regions of one attribute, such as "loop", or of all. */
    region_profile_t exclusive_region_times(const std::string &attribute = "") {
        return times(attribute, false);
    }
    region_profile_t inclusive_region_times(const std::string &attribute = "") {
        return times(attribute, true);
    }

private:
    cali_BufferedRegionProfile profile_;

    region_profile_t times(const std::string &attribute, bool inclusive) {
        detail::Texts names;
        ergscope_cali_fetch_times(&profile_, attribute.c_str(), inclusive, names.sink());
        std::map<std::string, double> seconds;
        for (const std::string &name : names.all)
            seconds[name] = cali_BufferedRegionProfile_region_time(&profile_, name.c_str());
        return region_profile_t(seconds, cali_BufferedRegionProfile_total_region_time(&profile_),
                                cali_BufferedRegionProfile_total_profiling_time(&profile_));
    }
};

} // namespace cali

#endif
