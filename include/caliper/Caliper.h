/* The part of Caliper's runtime class that annotates.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_CALIPER_H
#define ERGSCOPE_CALIPER_CALIPER_H

#include "cali.h"

ERGSCOPE_CALI_API void ergscope_cali_begin_variant(cali_id_t attribute, cali_variant_t value);
ERGSCOPE_CALI_API void ergscope_cali_set_variant(cali_id_t attribute, cali_variant_t value);

namespace cali {

class Attribute {
    cali_id_t id_;

public:
    constexpr Attribute() : id_(CALI_INV_ID) {}
    constexpr explicit Attribute(cali_id_t id) : id_(id) {}

    operator bool() const { return id_ != CALI_INV_ID; }
    cali_id_t id() const { return id_; }
    const char *name_c_str() const { return cali_attribute_name(id_); }
    std::string name() const { return name_c_str() ? name_c_str() : ""; }
    cali_attr_type type() const { return cali_attribute_type(id_); }
    int properties() const { return cali_attribute_properties(id_); }

    friend bool operator==(const Attribute &a, const Attribute &b) { return a.id_ == b.id_; }
    friend bool operator!=(const Attribute &a, const Attribute &b) { return a.id_ != b.id_; }
    friend bool operator<(const Attribute &a, const Attribute &b) { return a.id_ < b.id_; }
};

class Entry {
    Variant value_;

public:
    Entry() {}
    explicit Entry(const Variant &value) : value_(value) {}

    bool empty() const { return value_.empty(); }
    Variant value() const { return value_; }
};

class Caliper {
public:
    Caliper() { cali_init(); }
    static Caliper instance() { return Caliper(); }
    static bool is_initialized() { return cali_is_initialized() != 0; }
    operator bool() const { return true; }

    Attribute create_attribute(const std::string &name, cali_attr_type type, int properties = 0) {
        return Attribute(cali_create_attribute(name.c_str(), type, properties));
    }
    Attribute get_attribute(const std::string &name) const {
        return Attribute(cali_find_attribute(name.c_str()));
    }
    Attribute get_attribute(cali_id_t id) const {
        return cali_attribute_name(id) ? Attribute(id) : Attribute();
    }

    void begin(const Attribute &attribute, const Variant &value) {
        ergscope_cali_begin_variant(attribute.id(), value.c_variant());
    }
    void set(const Attribute &attribute, const Variant &value) {
        ergscope_cali_set_variant(attribute.id(), value.c_variant());
    }
    void end(const Attribute &attribute) { cali_end(attribute.id()); }
    Entry get(const Attribute &attribute) { return Entry(cali_get(attribute.id())); }
};

} // namespace cali

#endif
