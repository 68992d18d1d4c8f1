// Exceptions, inlined members and the standard library.
#include <algorithm>
#include <cstdio>
#include <ergscope.hpp>
#include <map>
#include <stdexcept>
#include <vector>

#define CALLED __attribute__((noinline))

namespace app {
struct Grid {
    std::vector<int> cells = std::vector<int>(1000);
    int &at(int index) { return cells[index]; }
};

struct Handler {
    virtual void handle() = 0;
};
struct Refuses : Handler {
    CALLED void handle() override { throw std::runtime_error("no"); }
};
struct Accepts : Handler {
    CALLED void handle() override { std::puts("accepted"); }
};

CALLED void inner(int round) {
    if (round % 2 == 0) throw std::runtime_error("even");
}

CALLED void outer(int round) {
    inner(round);
    std::puts("odd");
}

CALLED void recover(const char *why) { std::puts(why); }

CALLED void dispatch(Handler **handlers, int count) {
    for (int index = 0; index < count; index++) try {
            handlers[index]->handle();
        } catch (const std::exception &) {
        }
}

template <typename T> CALLED T sorted(Grid &grid) {
    ergscope::Scope region("sorting");
    std::map<int, int> counts;
    for (int index = 0; index < 1000; index++) counts[grid.at(index) = index * 7919 % 1000]++;
    std::sort(grid.cells.begin(), grid.cells.end());
    return counts.size();
}
}  // namespace app

int main(int argc, char **) {
    for (int round = 0; round < 4 * argc; round++) try {
            app::outer(round);
        } catch (const std::exception &error) {
            app::recover(error.what());
        }
    app::Refuses refuses;
    app::Accepts accepts;
    app::Handler *handlers[] = {&refuses, &accepts, &refuses, &refuses, &accepts};
    app::dispatch(handlers, 5 * argc);
    app::Grid grid;
    std::printf("%ld\n", app::sorted<long>(grid));
}
