/* Takes texts from the library, which knows no C++ library's strings.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_TEXTS_H
#define ERGSCOPE_CALIPER_TEXTS_H

#include <string>
#include <vector>

#include "cali_types.h"

struct ergscope_cali_sink {
    void (*receive)(void *context, const char *text, size_t length);
    void *context;
};

namespace cali {
namespace detail {

struct Texts {
    std::vector<std::string> all;

    ergscope_cali_sink sink() { return ergscope_cali_sink{receive, this}; }

    static void receive(void *self, const char *text, size_t length) {
        static_cast<Texts *>(self)->all.emplace_back(text, length);
    }
};

} // namespace detail
} // namespace cali

#endif
