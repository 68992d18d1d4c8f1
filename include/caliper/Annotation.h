/* Caliper's annotation classes.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef ERGSCOPE_CALIPER_ANNOTATION_H
#define ERGSCOPE_CALIPER_ANNOTATION_H

#include <map>

#include "common/Variant.h"

#pragma GCC visibility push(default)

namespace cali {

/* A region that lasts as long as the object. */
class Function {
public:
    ERGSCOPE_CALI_HOT Function(const char *name);
    ERGSCOPE_CALI_HOT ~Function();
    Function(const Function &) = delete;
    Function &operator=(const Function &) = delete;
};

class ScopeAnnotation {
public:
    ERGSCOPE_CALI_HOT explicit ScopeAnnotation(const char *name);
    ERGSCOPE_CALI_HOT ~ScopeAnnotation();
    ScopeAnnotation(const ScopeAnnotation &) = delete;
    ScopeAnnotation &operator=(const ScopeAnnotation &) = delete;
};

/* A region that lasts until end(), or as long as its last copy. */
class Loop {
    void *state_ __attribute__((unused));

public:
    class Iteration {
        void *attribute_ __attribute__((unused));

    public:
        ~Iteration();
        Iteration(const Iteration &) = default;
    };

    Loop(const char *name);
    Loop(const Loop &other);
    ~Loop();
    Loop &operator=(const Loop &) = delete;

    Iteration iteration(int number) const;
    void end();
};

/* An attribute, whose type is that of its first value. */
class Annotation {
    void *state_ __attribute__((unused));

public:
    typedef std::map<const char *, Variant> MetadataListType;

    /* Ends the annotation's innermost value when it is destroyed. */
    class Guard {
        void *state_ __attribute__((unused));

    public:
        Guard(Annotation &annotation);
        ~Guard();
        Guard(const Guard &) = delete;
        Guard &operator=(const Guard &) = delete;
    };
    typedef Guard AutoScope;

    Annotation(const char *name, int properties = 0);
    Annotation(const char *name, const MetadataListType &, int properties = 0)
        : Annotation(name, properties) {}
    Annotation(const Annotation &other);
    Annotation &operator=(const Annotation &other);
    ~Annotation();

    Annotation &begin();
    Annotation &begin(int value);
    Annotation &begin(double value);
    Annotation &begin(const char *value);
    Annotation &begin(const Variant &value);
    Annotation &begin(cali_attr_type type, const void *data, uint64_t size) {
        return begin(Variant(type, data, size));
    }
    template <class T> Annotation &begin(T value) { return begin(Variant(value)); }

    Annotation &set(int value);
    Annotation &set(double value);
    Annotation &set(const char *value);
    Annotation &set(const Variant &value);
    Annotation &set(cali_attr_type type, const void *data, uint64_t size) {
        return set(Variant(type, data, size));
    }
    template <class T> Annotation &set(T value) { return set(Variant(value)); }

    void end();
};

} // namespace cali

#pragma GCC visibility pop

#endif
