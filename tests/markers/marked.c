/* The same scenarios through NVTX (-DNVTX) or ROCTx. */
#include "../programs/scenario.h"

#include <dlfcn.h>
#include <stdint.h>

#ifdef NVTX
#include <nvtx3/nvToolsExt.h>
#define PUSH nvtxRangePushA
#define POP nvtxRangePop
#define MARK nvtxMarkA
#define START nvtxRangeStartA
#define STOP nvtxRangeEnd
#else
int roctxRangePushA(const char *), roctxRangePop(void);
void roctxMarkA(const char *), roctxRangeStop(uint64_t);
uint64_t roctxRangeStartA(const char *);
#define PUSH roctxRangePushA
#define POP roctxRangePop
#define MARK roctxMarkA
#define START roctxRangeStartA
#define STOP roctxRangeStop
/* Only the SDK's library has these. */
__attribute__((weak)) int roctxProfilerPause(uint64_t), roctxProfilerResume(uint64_t),
    roctxNameOsThread(const char *);
#endif

static void pushed(const char *name) { PUSH(name), POP(); }

static void *worker(void *unused) { return pushed("worker"), unused; }
static void nested(void) {
    errno = EDOM;
    CHECK(PUSH("main") == 0);
    CHECK(errno == EDOM && !dlerror());
    for (int i = 0; i < 1000; i++) {
        CHECK(PUSH("step") == 1);
        visit("annotated", 1);
        MARK("tick");
        CHECK(POP() == 1);
    }
    in_threads(3, worker);
    CHECK(POP() == 0);
}

static uint64_t handed_over;
static void *stops(void *unused) { return STOP(handed_over), unused; }

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Prints how long each of the two long ranges can have been at most. */
static void overlapping(void) {
    double first_s = -now_s();
    uint64_t first = START("first");
    timed_sleep("a", 600);
    double second_s = -now_s();
    handed_over = START("second");
    timed_sleep("b", 600);
    STOP(first), first_s += now_s();
    timed_sleep("c", 300);
    in_threads(1, stops);
    printf("%f %f", first_s, second_s + now_s());
    for (int i = 0; i < 100000; i++) STOP(START("brief"));
}

static void careless(void) {
    CHECK(POP() < 0);
    STOP(12345);
    START("never stopped");
    timed_sleep("rest", 200);
}

static void floods(void) {
    for (int i = 0; i < 100000; i++) START("leak");
    for (int i = 0; i < 5000; i++) PUSH("deep");
    for (int i = 0; i < 5000; i++) POP();
    pushed("after");
}

#ifdef NVTX
static void vendors_own(void) {
    nvtxDomainHandle_t library = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringW(library, L"r\u00e9duire");
    CHECK(nvtxRangePushW(L"\u6c42\u89e3") == 0);
    CHECK(nvtxDomainRangePushEx(library, &event) == 0);
    CHECK(nvtxDomainRangePop(nvtxDomainCreateW(L"library")) == 0);
    nvtxRangePop();
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "send";
    nvtxDomainRangeEnd(library, nvtxDomainRangeStartEx(library, &event));
    nvtxRangePushEx(NULL), nvtxRangePop();
    nvtxNameOsThreadA(gettid(), "solver");
    printf("thread.%d", gettid());
}
#else
static pthread_barrier_t turn;
static void *bystander(void *tid) {
    *(uint64_t *)tid = gettid();
    for (const char **name = (const char *[]){"other", "other paused", "other resumed", NULL}; *name; name++) {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        pushed(*name);
    }
    return NULL;
}
/* Lets the bystander record once `change` has been applied to `tid`. */
static void in_turn(int (*change)(uint64_t), const uint64_t *tid, const char *name) {
    pthread_barrier_wait(&turn);
    change(*tid);
    pushed(name);
    pthread_barrier_wait(&turn);
}
static void vendors_own(void) {
    uint64_t own = gettid(), other, all = 0;
    pthread_t thread;
    roctxNameOsThread("solver");
    roctxProfilerPause(all), pushed("all paused"), roctxProfilerResume(all);
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, bystander, &other);
    in_turn(roctxProfilerPause, &own, "own paused");
    roctxProfilerResume(own);
    in_turn(roctxProfilerPause, &other, "own");
    in_turn(roctxProfilerResume, &all, "own");
    pthread_join(thread, NULL);
    printf("thread.%d", gettid());
}

static int heard;
static int listen_to(unsigned domain, unsigned operation, void *data) {
    (void)domain, (void)operation, (void)data;
    return heard++, 0;
}
void roctxRegisterTracerCallback(int (*)(unsigned, unsigned, void *));
#endif

static void own_tool(void) {
#ifndef NVTX
    roctxRegisterTracerCallback(listen_to);
    pushed("shared");
    STOP(START("range"));
    MARK("mark");
    CHECK(heard == 5);
#endif
}

MAIN(SCENARIO(nested), SCENARIO(overlapping), SCENARIO(careless), SCENARIO(floods),
     SCENARIO(vendors_own), SCENARIO(own_tool))
