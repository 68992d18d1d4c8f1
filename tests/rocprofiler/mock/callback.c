/* HIP's own tracer callback, for calls and kernels. */
#include <time.h>

#include "hip.h"

enum { COMMANDS = 2, CALLS };

typedef struct Call {
    uint64_t correlation, phase, arguments[190];
    void (*enter)(uint32_t, struct Call *), (*exit)(uint32_t, struct Call *);
} Call;

static int (*_Atomic tracer)(uint32_t domain, uint32_t operation, void *);
static _Thread_local uint64_t correlation;

void hipRegisterTracerCallback(int (*callback)(uint32_t, uint32_t, void *)) { tracer = callback; }
int hipRuntimeGetVersion(int *version) { return *version = getenv("FUTURE_HIP") ? 90000000 : 60300000, 0; }

const char *hipApiName(uint32_t operation) {
    static const char *const NAMES[HIP_CALLS] = HIP_NAMES;
    return NAMES[operation];
}

void call_with_tracer(uint32_t operation, void (*body)(const uint64_t *), const uint64_t *arguments) {
    Call call;
    int (*callback)(uint32_t, uint32_t, void *) = tracer;
    if (!callback || callback(CALLS, operation, &call)) return body(arguments);
    /* The mock's launches have no grid, and a word for the value follows the address of a result. */
    memset(call.arguments, 0, 64);
    if (operation == MALLOC) call.arguments[0] = arguments[0], call.arguments[2] = arguments[1];
    else if (operation != LAUNCH) memcpy(call.arguments, arguments, 56);
    correlation = call.correlation;
    if (call.enter) call.enter(operation, &call);
    body(arguments);
    call.exit(operation, &call);
    correlation = 0;
}

void tell_tracer(uint64_t agent, const char *kernel, uint64_t ns) {
    struct timespec now;
    int (*callback)(uint32_t, uint32_t, void *) = tracer;
    static _Thread_local int is_behind;
    if (!callback || callback(COMMANDS, 0, NULL)) return (void)(is_behind = 1);
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t start = now.tv_sec * 1000000000ull + now.tv_nsec;
    uint64_t command[] = {0x11F0ull << 32, 0, correlation, start, start + ns, 2 + 2 * (agent - CPU), 1, (uint64_t)kernel};
    callback(COMMANDS, 0, command);
    /* A launch with events is timed in any case, and reported if there is a tracer when it ends. */
    if (is_behind) is_behind = command[2] = 0, callback(COMMANDS, 0, command);
}
