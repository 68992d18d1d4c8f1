/* Two kernels in lockstep, with the hazard that the first argument names. It prints how often each
 * was repeated and aborts if a kernel, or the program at its end, finds memory other than it should be.
 *
 *   lockstep HAZARD CUBIN... */
#include "mock.h"

#include <ergscope.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define STEPS 1200
#define WORDS 300000
#define IS(name) !strcmp(hazard, name)

static const char *hazard;
static unsigned *pinned, hot_runs, cool_runs, released, awaited, done, *first, launched;
static size_t free_bytes;
static struct { uint64_t count; unsigned *flag; } inner;

/* The arguments are the words and the step. The first and the last word count the steps. */
static unsigned *count_step(void **arguments) {
    unsigned *words = *(unsigned **)arguments[0], step = *(unsigned *)arguments[1];
    REQUIRE(words[0]++ == step && words[WORDS - 1]++ == step);
    return words;
}

static void run_hot(void **arguments) {
    hot_runs++;
    if (IS("elsewhere")) return;
    unsigned *words = count_step(arguments);
    mock_visits++;
    if (IS("flag")) *inner.flag = 1; /* as it was: a host thread could have cleared it since */
    if (IS("signal") && hot_runs == launched + 3) kill(getpid(), SIGTERM);
    if (IS("pinned")) ++*pinned;
    if (IS("erratic")) words[WORDS / 3 + hot_runs % 2 * WORDS / 3]++;
    if (IS("waiter") || (IS("waits-once") && !awaited && mock_free_bytes < free_bytes)) awaited = words[0];
}

static void run_cool(void **arguments) { released = *count_step(arguments), cool_runs++; }
static void run_other(void **arguments) { count_step(arguments); }
static int hot_waits(void) { return __atomic_load_n(&released, __ATOMIC_RELAXED) < awaited; }

/* The signal comes during a repeat, when memory is rolled back. */
static void checkpoint(int signal) {
    REQUIRE(signal == SIGTERM && first[0] == launched && mock_free_bytes == free_bytes);
    printf("%u 0\n", hot_runs - launched);
    exit(0);
}

static unsigned *allocate(void) {
    void *words;
    REQUIRE(!cuMemAlloc_v2(&words, WORDS * sizeof(unsigned)));
    return words;
}

/* Its launches would be undone if they fell between saving and restoring. */
static void *work_beside(void *unused) {
    static const struct kernel other = {"other", 1000, run_other, NULL};
    while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
        unsigned *words = allocate();
        for (unsigned step = 0; step < 20; step++) mock_launch_kernel(&other, (void *[]){&words, &step, &inner}), usleep(1000);
        cuMemFree_v2(words);
    }
    return unused;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 2);
    hazard = argv[1];
    const char *name = IS("printf") ? "printing" : IS("nccl") ? "ncclDevKernel" : IS("unknown") ? "unseen" : "hot";
    const struct kernel hot = {name, 1000000, run_hot, hot_waits}, cool = {"cool", 600000, run_cool, NULL};
    const struct configuration clustered = {{2, 1, 1, 64, 1, 1, 0}, &hazard, (struct attribute[]){{.id = 7}, {.id = 4}}, 2};
    unsigned *second = allocate(), *nowhere = NULL;
    first = allocate();
    REQUIRE(!cuMemHostAlloc((void **)&pinned, 8));
    for (int i = 2; i < argc; i++) mock_load(argv[i]);
    if (IS("flag")) *(inner.flag = pinned + 1) = 1;
    if (IS("signal")) signal(SIGTERM, checkpoint);
    if (IS("exported")) cuIpcGetMemHandle();
    if (IS("full")) mock_free_bytes = WORDS;
    free_bytes = mock_free_bytes;
    pthread_t beside;
    if (IS("threads")) pthread_create(&beside, NULL, work_beside, NULL);
    if (IS("paused")) ergscope_pause();

    ergscope_begin("loop");
    for (unsigned step = 0; step < STEPS; step++) {
        if (IS("graph")) {
            mock_launch_graph("node", 500000, 3);
        } else {
            launched++;
            mock_launch_kernel(&hot, (void *[]){IS("elsewhere") ? &nowhere : &first, &step, &inner});
            cuLaunchKernelEx(&clustered, &cool, (void *[]){&second, &step, &inner}, NULL);
        }
        if (IS("timed")) cuEventElapsedTime();
        if (step % 10 == 9) cuCtxSynchronize();
        if (IS("capture") && step % 100 == 0) {
            cuStreamBeginCapture_v2();
            for (int i = 0; i < 30; i++) mock_launch_kernel(&hot, NULL), usleep(5000);
            cuStreamEndCapture();
        }
    }
    ergscope_end("loop");

    __atomic_store_n(&done, 1, __ATOMIC_RELAXED);
    if (IS("threads")) pthread_join(beside, NULL);
    unsigned steps = IS("graph") ? 0 : STEPS;
    REQUIRE(IS("elsewhere") || (first[0] == steps && mock_visits == steps));
    REQUIRE(second[WORDS - 1] == steps && mock_free_bytes == free_bytes && !IS("signal"));
    REQUIRE(*pinned == (IS("pinned") ? steps : 0));
    REQUIRE(first[WORDS / 3] + first[WORDS / 3 * 2] == (IS("erratic") ? steps : 0));
    printf("%u %u\n", hot_runs - steps, cool_runs - steps);
}
