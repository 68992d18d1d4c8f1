/* A channel whose report over all ranks goes to a stream of rank 0.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_COLLECTIVEOUTPUTCHANNEL_H
#define ERGSCOPE_CALIPER_COLLECTIVEOUTPUTCHANNEL_H

#include <mpi.h>

#include "ConfigManager.h"

ERGSCOPE_CALI_API void ergscope_cali_unsupported(const char *what);

namespace cali {

class CollectiveOutputChannel {
    ConfigManager::ChannelPtr channel_;

    /* A flush waits for every rank of the job. */
    static bool holds_all_ranks(MPI_Comm communicator) {
        int size = 0, world_size = 0;
        MPI_Comm_size(communicator, &size);
        MPI_Comm_size(MPI_COMM_WORLD, &world_size);
        if (size != world_size)
            ergscope_cali_unsupported("collective_flush over some of the ranks");
        return size == world_size;
    }

public:
    explicit CollectiveOutputChannel(const ConfigManager::ChannelPtr &channel)
        : channel_(channel) {}

    static std::shared_ptr<CollectiveOutputChannel> from(const ConfigManager::ChannelPtr &channel) {
        return channel ? std::make_shared<CollectiveOutputChannel>(channel) : nullptr;
    }

    void start() { channel_->start(); }
    void stop() { channel_->stop(); }

    void collective_flush(MPI_Comm communicator) {
        if (holds_all_ranks(communicator)) channel_->flush();
    }
    std::ostream &collective_flush(std::ostream &out, MPI_Comm communicator) {
        if (holds_all_ranks(communicator))
            write_report_for_query(channel_->state_->id, nullptr, 0, out);
        return out;
    }
};

/* The first config's channel, or none and the reason. */
inline std::pair<std::shared_ptr<CollectiveOutputChannel>, std::string>
make_collective_output_channel(const char *config) {
    ConfigManager manager;
    if (!manager.add(config)) return {nullptr, manager.error_msg()};
    ConfigManager::ChannelList channels = manager.get_all_channels();
    if (channels.empty()) return {nullptr, "No config specified"};
    return {CollectiveOutputChannel::from(channels.front()), ""};
}

} // namespace cali

#endif
