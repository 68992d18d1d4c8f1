// Caliper's C++ guards, with ergscope's own regions among them, past the first thousands.
#include <caliper/AsyncEvent.h>
#include <caliper/RegionProfile.h>
#include <caliper/cali.h>
#include <ergscope.h>

#include <stdexcept>
#include <thread>

static void a_function_whose_name_is_longer_than_most(int number) {
    CALI_CXX_MARK_FUNCTION;
    ergscope_begin("own");
    { CALI_CXX_MARK_SCOPE(std::string(number % 2 ? "odd" : "even").c_str()); }
    ergscope_end("own");
    if (number % 1000 == 0) throw std::runtime_error("unwinds");
}

int main() {
    CALI_CXX_MARK_FUNCTION;
    CALI_CXX_MARK_LOOP_BEGIN(steps, "steps");
    for (int number = 0; number < 3000; number++) try {
            CALI_CXX_MARK_LOOP_ITERATION(steps, number);
            a_function_whose_name_is_longer_than_most(number);
        } catch (const std::runtime_error &) {
        }
    CALI_CXX_MARK_LOOP_END(steps);

    cali::TimedAsyncEvent handover = cali::TimedAsyncEvent::begin("handover");
    std::thread([&] {
        cali::Annotation::Guard guard(cali::Annotation("phase").begin("worker"));
        handover.end();
    }).join();
    cali::Annotation("cells", CALI_ATTR_GLOBAL).set(size_t(1) << 40);

    cali::RegionProfile profile;
    profile.start();
    {
        CALI_CXX_MARK_SCOPE("outer");
        CALI_CXX_MARK_SCOPE("inner");
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    profile.stop();
    auto inclusive = std::get<0>(profile.inclusive_region_times());
    auto exclusive = std::get<0>(profile.exclusive_region_times());
    double rest = inclusive["outer"] - exclusive["outer"] - exclusive["inner"];
    return !(exclusive["inner"] >= 0.005 && rest < 1e-9 && rest > -1e-9);
}
