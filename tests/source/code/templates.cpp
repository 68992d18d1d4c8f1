// Deep inlining, and functions that the debug information nests inside others.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

int main(int count, char **words) {
    std::map<std::string, std::vector<int>> places;
    auto note = [&](int place) __attribute__((noinline)) { places[words[place]].push_back(place); };
    std::function<void(int)> call = note;
    for (int place = 0; place < count; place++)
        call(place);
    std::vector<int> &first = places.begin()->second;
    std::stable_sort(first.begin(), first.end(), [](int a, int b) { return a % 7 < b % 7; });
    return first[0];
}
