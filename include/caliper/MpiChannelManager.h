/* Several channels that are flushed over one communicator.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_MPICHANNELMANAGER_H
#define ERGSCOPE_CALIPER_MPICHANNELMANAGER_H

#include "CollectiveOutputChannel.h"

namespace cali {

class MpiChannelManager {
    MPI_Comm communicator_;
    std::vector<CollectiveOutputChannel> channels_;

public:
    explicit MpiChannelManager(MPI_Comm communicator) : communicator_(communicator) {}

    void add(const ConfigManager::ChannelPtr &channel) { channels_.emplace_back(channel); }
    void add(const ConfigManager &manager) {
        for (const auto &channel : manager.get_all_channels()) add(channel);
    }
    void start() {
        for (auto &channel : channels_) channel.start();
    }
    void stop() {
        for (auto &channel : channels_) channel.stop();
    }
    void collective_flush() {
        for (auto &channel : channels_) channel.collective_flush(communicator_);
    }
};

} // namespace cali

#endif
