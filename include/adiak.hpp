// Adiak's interface for C++11 and later, as ergscope's libadiak provides it.
#ifndef ADIAK_HPP_
#define ADIAK_HPP_

// Programs rely on getting all of these from here.
#include <array>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iostream>
#include <list>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_set>
#include <vector>

#include <sys/time.h>

#include "adiak.h"

extern "C" adiak_datatype_t *ergscope_adiak_container(adiak_type_t, int, adiak_datatype_t **);

namespace adiak {

// Seconds since 1970.
struct date {
    typedef unsigned long adiak_underlying_type;
    unsigned long v;
    date(unsigned long seconds) : v(seconds) {}
    operator unsigned long() const { return v; }
};

namespace detail {

template <adiak_type_t Kind> struct text {
    typedef std::string adiak_underlying_type;
    std::string v;
    text(const std::string &characters) : v(characters) {}
    operator std::string() const { return v; }
};

} // namespace detail

struct version : detail::text<adiak_version> { using text::text; };
struct path : detail::text<adiak_path> { using text::text; };
struct catstring : detail::text<adiak_catstring> { using text::text; };
struct jsonstring : detail::text<adiak_jsonstring> { using text::text; };

namespace detail {

// Gathers values with their types. Being members, the overloads of `add` all see each other.
class builder {
  public:
    bool is_sound = true;

    void add(int it) { scalar(adiak_int).v_int = it; }
    void add(unsigned it) { scalar(adiak_uint).v_int = static_cast<int>(it); }
    void add(unsigned short it) { add(static_cast<unsigned>(it)); }
    void add(unsigned char it) { add(static_cast<unsigned>(it)); }
    void add(long it) { scalar(adiak_long).v_long = it; }
    void add(unsigned long it) { scalar(adiak_ulong).v_long = static_cast<long>(it); }
    void add(long long it) { scalar(adiak_longlong).v_longlong = it; }
    void add(unsigned long long it) {
        scalar(adiak_ulonglong).v_longlong = static_cast<long long>(it);
    }
    void add(double it) { scalar(adiak_double).v_double = it; }
    void add(long double it) { add(static_cast<double>(it)); }
    void add(const date &it) { scalar(adiak_date).v_long = static_cast<long>(it.v); }
    void add(const struct timeval *it) { scalar(adiak_timeval).v_ptr = copy(it, sizeof *it); }
    void add(const char *it) { add_text(adiak_string, it); }
    void add(const std::string &it) { add(it.c_str()); }
    template <adiak_type_t Kind> void add(const text<Kind> &it) { add_text(Kind, it.v.c_str()); }

    template <class... T> void add(const std::vector<T...> &it) { add_all(adiak_list, it); }
    template <class... T> void add(const std::list<T...> &it) { add_all(adiak_list, it); }
    template <class... T> void add(const std::deque<T...> &it) { add_all(adiak_list, it); }
    template <class T, size_t N> void add(const std::array<T, N> &it) { add_all(adiak_list, it); }
    template <class... T> void add(const std::set<T...> &it) { add_all(adiak_set, it); }
    template <class... T> void add(const std::multiset<T...> &it) { add_all(adiak_set, it); }
    template <class... T> void add(const std::unordered_set<T...> &it) { add_all(adiak_set, it); }
    template <class... T> void add(const std::tuple<T...> &it) {
        builder inner;
        inner.add_first(it, std::integral_constant<size_t, sizeof...(T)>());
        add_container(adiak_tuple, inner);
    }

    void add_container(adiak_type_t kind, builder &inner) {
        const size_t count = inner.values.size();
        is_sound = is_sound && inner.is_sound;
        types.push_back(ergscope_adiak_container(kind, static_cast<int>(count), inner.types.data()));
        values.emplace_back();
        values.back().v_ptr = count ? copy(inner.values.data(), count * sizeof values[0]) : nullptr;
    }

    // Hands the one value over. Without one, the library tells the user.
    bool set(const std::string &name, int category, const std::string &subcategory) {
        auto *value = static_cast<adiak_value_t *>(
            copy(is_sound ? &values[0] : nullptr, sizeof values[0]));
        return adiak_raw_namevalue(name.c_str(), category, subcategory.c_str(), value, types[0]) == 0;
    }

  private:
    std::vector<adiak_value_t> values;
    std::vector<adiak_datatype_t *> types;

    adiak_value_t &scalar(adiak_type_t kind) {
        types.push_back(adiak_get_basetype(kind));
        values.emplace_back();
        return values.back();
    }

    void *copy(const void *from, size_t bytes) {
        void *to = from ? std::malloc(bytes) : nullptr;
        is_sound = is_sound && to;
        return to ? std::memcpy(to, from, bytes) : to;
    }

    void add_text(adiak_type_t kind, const char *it) {
        scalar(kind).v_ptr = copy(it, it ? std::strlen(it) + 1 : 0);
    }

    template <class T> void add_all(adiak_type_t kind, const T &all) {
        builder inner;
        for (const auto &element : all) inner.add(element);
        add_container(kind, inner);
    }

    template <class T> void add_first(const T &, std::integral_constant<size_t, 0>) {}
    template <class T, size_t N> void add_first(const T &all, std::integral_constant<size_t, N>) {
        add_first(all, std::integral_constant<size_t, N - 1>());
        add(std::get<N - 1>(all));
    }
};

// A value of any other type is refused when the program runs, as Adiak does it.
template <class T> auto add(builder &to, const T &it, int) -> decltype(to.add(it)) { to.add(it); }
template <class T> void add(builder &to, const T &, long) {
    to.add(0);
    to.is_sound = false;
}

} // namespace detail

inline void init(void *communicator) { adiak_init(communicator); }
inline void fini() { adiak_fini(); }
inline bool flush(const std::string &location) { return adiak_flush(location.c_str()) == 0; }
inline bool clean() { return adiak_clean() == 0; }

// Sets a number, a text, one of the types above, or a standard container or tuple of them.
template <class T>
bool value(const std::string &name, T it, int category = adiak_general,
           const std::string &subcategory = "") {
    detail::builder built;
    detail::add(built, it, 0);
    return built.set(name, category, subcategory);
}

// Sets a range.
template <class T>
bool value(const std::string &name, T first, T last, int category = adiak_general,
           const std::string &subcategory = "") {
    detail::builder built, ends;
    detail::add(ends, first, 0);
    detail::add(ends, last, 0);
    built.add_container(adiak_range, ends);
    return built.set(name, category, subcategory);
}

inline bool collect_all() { return adiak_collect_all() == 0; }
inline bool adiakversion() { return adiak_adiakversion() == 0; }
inline bool user() { return adiak_user() == 0; }
inline bool uid() { return adiak_uid() == 0; }
inline bool launchdate() { return adiak_launchdate() == 0; }
inline bool launchday() { return adiak_launchday() == 0; }
inline bool executable() { return adiak_executable() == 0; }
inline bool executablepath() { return adiak_executablepath() == 0; }
inline bool workdir() { return adiak_workdir() == 0; }
inline bool libraries() { return adiak_libraries() == 0; }
inline bool cmdline() { return adiak_cmdline() == 0; }
inline bool hostname() { return adiak_hostname() == 0; }
inline bool clustername() { return adiak_clustername() == 0; }
inline bool jobsize() { return adiak_job_size() == 0; }
inline bool numhosts() { return adiak_num_hosts() == 0; }
inline bool hostlist() { return adiak_hostlist() == 0; }
inline bool mpi_version() { return adiak_mpi_version() == 0; }
inline bool mpi_library() { return adiak_mpi_library() == 0; }
inline bool mpi_library_version() { return adiak_mpi_library_version() == 0; }
inline bool walltime() { return adiak_walltime() == 0; }
inline bool cputime() { return adiak_cputime() == 0; }
inline bool systime() { return adiak_systime() == 0; }

} // namespace adiak

#endif
