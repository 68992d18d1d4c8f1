/* cali_variant_t for C++.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_VARIANT_H
#define ERGSCOPE_CALIPER_VARIANT_H

#include <iostream>
#include <string>
#include <type_traits>

#include "cali_variant.h"
#include "texts.h"

ERGSCOPE_CALI_API void ergscope_cali_spell(cali_variant_t variant, ergscope_cali_sink sink);

namespace cali {

class Variant {
    cali_variant_t variant_;

public:
    Variant() : variant_() {}
    Variant(const cali_variant_t &variant) : variant_(variant) {}
    Variant(cali_attr_type type, const void *data, size_t size)
        : variant_(cali_make_variant(type, data, size)) {}
    explicit Variant(bool value) : variant_(cali_make_variant_from_bool(value)) {}
    explicit Variant(int value) : variant_(cali_make_variant_from_int(value)) {}
    explicit Variant(double value) : variant_(cali_make_variant_from_double(value)) {}
    explicit Variant(const char *value) : variant_(cali_make_variant_from_string(value)) {}
    explicit Variant(cali_attr_type value) : variant_(cali_make_variant_from_type(value)) {}
    template <class T, typename std::enable_if<std::is_integral<T>::value, int>::type = 0>
    explicit Variant(T value)
        : variant_(std::is_signed<T>::value
                       ? cali_make_variant_from_int64(static_cast<int64_t>(value))
                       : cali_make_variant_from_uint(static_cast<uint64_t>(value))) {}

    cali_variant_t c_variant() const { return variant_; }
    bool empty() const { return cali_variant_is_empty(variant_); }
    operator bool() const { return !empty(); }
    cali_attr_type type() const { return cali_variant_get_type(variant_); }
    const void *data() const { return cali_variant_get_data(&variant_); }
    size_t size() const { return cali_variant_get_size(variant_); }
    void *get_ptr() const { return cali_variant_get_ptr(variant_); }

    int to_int(bool *ok = nullptr) const { return cali_variant_to_int(variant_, ok); }
    int64_t to_int64(bool *ok = nullptr) const { return cali_variant_to_int64(variant_, ok); }
    uint64_t to_uint(bool *ok = nullptr) const { return cali_variant_to_uint(variant_, ok); }
    double to_double(bool *ok = nullptr) const { return cali_variant_to_double(variant_, ok); }
    bool to_bool(bool *ok = nullptr) const { return cali_variant_to_bool(variant_, ok); }
    cali_attr_type to_attr_type(bool *ok = nullptr) const {
        return cali_variant_to_type(variant_, ok);
    }
    std::string to_string() const {
        detail::Texts texts;
        ergscope_cali_spell(variant_, texts.sink());
        return texts.all.front();
    }

    friend bool operator==(const Variant &a, const Variant &b) { return a.compare(b) == 0; }
    friend bool operator!=(const Variant &a, const Variant &b) { return a.compare(b) != 0; }
    friend bool operator<(const Variant &a, const Variant &b) { return a.compare(b) < 0; }
    friend bool operator>(const Variant &a, const Variant &b) { return a.compare(b) > 0; }
    friend std::ostream &operator<<(std::ostream &out, const Variant &variant) {
        return out << variant.to_string();
    }

private:
    int compare(const Variant &other) const {
        return cali_variant_compare(variant_, other.variant_);
    }
};

} // namespace cali

#endif
