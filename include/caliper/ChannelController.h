/* One channel, which can be started, stopped and flushed by itself.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CHANNELCONTROLLER_H
#define ERGSCOPE_CALIPER_CHANNELCONTROLLER_H

#include <memory>

#include "cali.h"

namespace cali {

class ChannelController {
    /* Shared by copies. */
    struct State {
        std::string name;
        int flags;
        config_map_t config;
        cali_id_t id;

        ~State() {
            if (id != CALI_INV_ID) cali_delete_channel(id);
        }
    };
    std::shared_ptr<State> state_;

    ChannelController(const std::string &name, cali_id_t id) : state_(new State{name, 0, {}, id}) {}

    friend class CollectiveOutputChannel;
    friend class ConfigManager;

protected:
    /* It can be changed until the channel is first started. */
    config_map_t &config() { return state_->config; }

public:
    ChannelController(const char *name, int flags, const config_map_t &config)
        : state_(new State{name, flags, config, CALI_INV_ID}) {}
    ChannelController(const ChannelController &) = default;
    ChannelController &operator=(const ChannelController &) = default;
    virtual ~ChannelController() {}

    std::string name() const { return state_->name; }
    config_map_t copy_config() const { return state_->config; }
    bool is_instantiated() const { return state_->id != CALI_INV_ID; }
    bool is_active() const { return cali_channel_is_active(state_->id) != 0; }

    void start() {
        if (!is_instantiated())
            state_->id = create_channel(state_->name.c_str(), state_->flags, state_->config);
        cali_activate_channel(state_->id);
    }
    void stop() { cali_deactivate_channel(state_->id); }
    virtual void flush() { cali_channel_flush(state_->id, 0); }
};

} // namespace cali

#endif
