/* A span that may end on another thread.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_ASYNCEVENT_H
#define ERGSCOPE_CALIPER_ASYNCEVENT_H

#include <chrono>
#include <cstdint>
#include <memory>

namespace cali {

class __attribute__((visibility("default"))) TimedAsyncEvent {
    std::uint64_t state_[2] __attribute__((unused)) = {0, 0};

public:
    static TimedAsyncEvent begin(const char *message);
    void end();
};

} // namespace cali

#endif
