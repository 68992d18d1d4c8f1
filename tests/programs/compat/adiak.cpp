// Adiak's C++ values, set before a ConfigManager has measuring started.
#include <adiak.hpp>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

struct Opaque {};

int main() {
    adiak::init(nullptr);
    const std::vector<std::vector<int>> ragged{{1}, {2, 3, 4}, {}};
    bool is_set = adiak::value("ragged", ragged) && adiak::value("span", 1.5, 2.5) &&
                  adiak::value("names", std::set<std::string>{"b", "a"}) &&
                  adiak::value("mixed", std::make_tuple("x", 2u, adiak::path("/p"))) &&
                  adiak::value("compiler", adiak::version("1.2"), adiak_general, "build") &&
                  adiak::value("day", adiak::date(86400)) && adiak::value("flag", true) &&
                  !adiak::value("opaque", Opaque()) && adiak::executable();

    cali::ConfigManager manager("runtime-report,print.metadata,output=stdout");
    manager.start();
    { CALI_CXX_MARK_SCOPE("work"); }
    adiak::fini();
    manager.flush();
    return !is_set;
}
