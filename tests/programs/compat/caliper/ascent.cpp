// The calls that Ascent makes for its three settings, as it is opened twice.
//   ascent CONFIG SERVICES OUTPUT_FILE
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

static void work(const char *name) { CALI_CXX_MARK_SCOPE(name); }

int main(int, char **argv) {
    for (const char *name : {"first_session", "second_session"}) {
        cali::ConfigManager *manager = new cali::ConfigManager;
        if (*argv[3]) manager->set_default_parameter("output", argv[3]);
        if (*argv[1]) manager->add(argv[1]);
        if (*argv[2]) cali_config_preset("CALI_SERVICES_ENABLE", argv[2]);
        manager->start();
        work(name);
        manager->stop();
        work("while_stopped");
        manager->start();
        work(name);
        manager->flush();
        delete manager;
    }
}
