// A program as Caliper's own headers compile it, and with -DLIBRARY a library that is not ours.
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace cali {
struct Function {
    Function(const char *name);
    ~Function();
};
struct ConfigManager {
    std::shared_ptr<int> shared;
    ConfigManager();
    ~ConfigManager();
    bool add(const char *config);
    std::string error_msg() const;
    static std::vector<std::string> available_configs();
};
void beyond_ergscope();
} // namespace cali
extern "C" long __caliper_mod_MOD___vtab_caliper_mod_Annotation[7];

#ifdef LIBRARY
cali::Function::Function(const char *) { std::puts("theirs"); }
cali::Function::~Function() {}
cali::ConfigManager::ConfigManager() {}
cali::ConfigManager::~ConfigManager() {}
bool cali::ConfigManager::add(const char *) { return true; }
std::string cali::ConfigManager::error_msg() const { return ""; }
std::vector<std::string> cali::ConfigManager::available_configs() { return {""}; }
void cali::beyond_ergscope() {}
long __caliper_mod_MOD___vtab_caliper_mod_Annotation[7];
#else
extern "C" void set_sizes();

int main() {
    set_sizes();
    cali::Function guard("main");
    cali::ConfigManager copy;
    {
        cali::ConfigManager manager;
        manager.add("foo");
        copy = manager;
    }
    std::string line = copy.error_msg() + "; " + cali::ConfigManager::available_configs().back();
    std::puts(line.c_str());
#ifdef BEYOND
    cali::beyond_ergscope();
#elif defined FORTRAN_TYPE
    return __caliper_mod_MOD___vtab_caliper_mod_Annotation[0];
#endif
}
#endif
