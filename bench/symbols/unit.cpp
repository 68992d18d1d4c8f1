// One compilation unit of the large program: templates and deep inlining, as in real C++.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

extern "C" long work(int rounds) {
    static const std::regex pattern("([a-f]+)([0-9]+)(x|y)*");
    std::map<std::string, long> counts;
    std::vector<double> values;
    for (int i = 0; i < rounds; i++) {
        std::string word = "cafe" + std::to_string(i * 7919 % 1009) + "xy";
        counts[word] += std::regex_match(word, pattern);
        values.push_back(i * 7919 % 1013);
    }
    std::sort(values.begin(), values.end());
    return counts.size() + values[0];
}
