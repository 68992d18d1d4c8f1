/* Turns config strings into channels, which write when they are flushed.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CONFIGMANAGER_H
#define ERGSCOPE_CALIPER_CONFIGMANAGER_H

#include <utility>

#include "ChannelController.h"

ERGSCOPE_CALI_API void ergscope_cali_copy_manager(void *to, const void *from);
ERGSCOPE_CALI_API void ergscope_cali_ask(const void *manager, int question, const char *text,
                                         ergscope_cali_sink sink);

namespace cali {

class __attribute__((visibility("default"))) ConfigManager {
public:
    typedef std::map<std::string, std::string> argmap_t;
    typedef std::vector<std::pair<std::string, std::string>> arglist_t;
    typedef std::shared_ptr<ChannelController> ChannelPtr;
    typedef std::vector<ChannelPtr> ChannelList;

    ConfigManager();
    explicit ConfigManager(const char *config);
    ~ConfigManager();

    /* Copies share their channels. */
    ConfigManager(const ConfigManager &other) { ergscope_cali_copy_manager(this, &other); }
    ConfigManager &operator=(ConfigManager other) {
        std::swap(state_, other.state_);
        return *this;
    }

    void set_default_parameter(const char *option, const char *value);
    void set_default_parameter_for_config(const char *config, const char *option,
                                          const char *value);
    void add_config_spec(const char *json);
    void add_option_spec(const char *json);
    void load(const char *path);

    bool add(const char *config);
    /* Words that mean nothing to Caliper go to `others`, and are no error. */
    bool add(const char *config, argmap_t &others) {
        std::vector<std::string> words = ask(ADD_LENIENTLY, config);
        for (size_t at = 0; at < words.size(); at += 2) others.emplace(words[at], words[at + 1]);
        return !error();
    }

    bool error() const;
    std::string error_msg() const { return ask(ERROR_MESSAGE).front(); }

    void start();
    void stop();
    void flush();

    ChannelList parse(const char *config) { return channels(ask(PARSE, config)); }
    ChannelList get_all_channels() const { return channels(ask(CHANNELS)); }
    ChannelPtr get_channel(const char *name) const {
        for (const ChannelPtr &channel : get_all_channels())
            if (channel->name() == name) return channel;
        return nullptr;
    }

    std::string check(const char *config, bool allow_others = false) const {
        return ask(allow_others ? CHECK_LENIENTLY : CHECK_STRICTLY, config).front();
    }
    std::vector<std::string> available_config_specs() const { return ask(CONFIGS); }
    std::string get_description_for_spec(const char *name) const {
        return ask(DESCRIPTION, name).front();
    }
    std::string get_documentation_for_spec(const char *name) const {
        return ask(DOCUMENTATION, name).front();
    }

    static std::string check_config_string(const char *config, bool allow_others = false) {
        return ConfigManager().check(config, allow_others);
    }
    static std::vector<std::string> available_configs() { return ConfigManager().ask(CONFIGS); }
    static std::vector<std::string> get_config_docstrings() {
        std::vector<std::string> all = available_configs();
        for (std::string &it : all) it = ConfigManager().get_documentation_for_spec(it.c_str());
        return all;
    }

private:
    enum Question {
        ERROR_MESSAGE,
        CHECK_STRICTLY,
        CHECK_LENIENTLY,
        CONFIGS,
        DESCRIPTION,
        DOCUMENTATION,
        ADD_LENIENTLY,
        CHANNELS,
        PARSE
    };

    void *state_[2];

    std::vector<std::string> ask(Question question, const char *text = "") const {
        detail::Texts answers;
        ergscope_cali_ask(this, question, text, answers.sink());
        return answers.all;
    }

    /* From each channel's name and id. */
    static ChannelList channels(const std::vector<std::string> &words) {
        ChannelList list;
        for (size_t at = 0; at < words.size(); at += 2)
            list.emplace_back(new ChannelController(words[at], std::stoull(words[at + 1])));
        return list;
    }
};

} // namespace cali

#endif
