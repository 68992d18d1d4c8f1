/* Programs that a sampler could easily break. Each checks itself. */
#include "../programs/scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <threads.h>
#include <ucontext.h>

#include "../programs/burn.h"

BURNER(leaf)

/* This allocator cannot be re-entered, and does not work before the program has set it up. */
extern void *__libc_malloc(size_t);
static int has_allocator;
static _Thread_local int is_allocating;
static __attribute__((constructor)) void set_up_allocator(void) { has_allocator = 1; }

void *malloc(size_t bytes) {
    if (!has_allocator || is_allocating++) _exit(97);
    SPIN(20000);
    void *memory = __libc_malloc(bytes);
    is_allocating--;
    return memory;
}

static void allocator(void) {
    FOR_CPU_MS(200) {
        void *volatile memory = malloc(100);
        free(memory);
    }
    leaf(200);
}

/* Each call spends time in the kernel, and fails if a signal comes before it sleeps. */
static void *sleep_often(void *nothing) {
    struct pollfd none[500] = {0};
    struct timespec moment = {0, 20000};
    struct epoll_event event;
    int epoll = epoll_create1(0);
    sigset_t all, empty;
    sigfillset(&all), sigemptyset(&empty);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    FOR_CPU_MS(200) {
        leaf(0.05);
        CHECK(nanosleep(&moment, NULL) == 0);
        CHECK(ppoll(none, 500, &moment, &empty) >= 0);
        CHECK(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
        CHECK(epoll_wait(epoll, &event, 1, 0) == 0);
    }
    return nothing;
}

static void sleeps(void) { in_threads(2, sleep_often); }

static void signals(void) {
    sigset_t all, pending;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0) CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
        signal(number, SIG_DFL);
    }
    errno = ENOTTY;
    leaf(100);
    CHECK(errno == ENOTTY);
    sigfillset(&all), sigemptyset(&pending);
    sigprocmask(SIG_SETMASK, &all, NULL);
    leaf(100);
    CHECK(sigpending(&pending) == 0 && sigisemptyset(&pending));
}

static atomic_int profiled, notified;
static void count_tick(int UNUSED) { profiled++; }
static void count_notice(union sigval UNUSED) { notified++; }

static void timers(void) {
    timer_t timer;
    struct sigevent notice = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = count_notice};
    CHECK(timer_create(CLOCK_MONOTONIC, &notice, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 20000000}, {0, 20000000}}, NULL);
    signal(SIGPROF, count_tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    while (profiled < 20 || notified < 20) leaf(100);
}

static KEEP void *at_the_bottom(void *nothing) {
    pthread_attr_t attributes;
    char *bottom, here;
    size_t bytes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&bottom, &bytes);
    leaf(1);
    volatile char filling[&here - bottom - 512];
    filling[0] = 0;
    leaf(200);
    return filling[0] ? NULL : nothing;
}

static void small_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, at_the_bottom, NULL) == 0);
    pthread_join(thread, NULL);
}

static atomic_int cleaned, has_set_ids;
static void clean(void *UNUSED) { cleaned++; }

static void *until_cancelled(void *nothing) {
    pthread_cleanup_push(clean, NULL);
    leaf(100);
    if (nothing) pthread_exit(nothing);
    while (!has_set_ids) leaf(1); /* the signal of `setgid` would end the pause */
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

/* glibc has a signal of its own for each of these. */
static void libc_signals(void) {
    pthread_t cancelled, leaving;
    void *result;
    pthread_create(&cancelled, NULL, until_cancelled, NULL);
    pthread_create(&leaving, NULL, until_cancelled, &result);
    for (int i = 0; i < 20; i++) leaf(2), ({ CHECK(setgid(getgid()) == 0); });
    has_set_ids = 1;
    CHECK(pthread_cancel(cancelled) == 0);
    CHECK(pthread_join(cancelled, &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(pthread_join(leaving, &result) == 0 && result == &result && cleaned == 2);
    leaf(100);
}

static void *fork_often(void *nothing) {
    for (int i = 0; i < 15; i++) {
        pid_t child = fork();
        if (child == 0) leaf(2), execlp("true", "true", NULL), _exit(1);
        leaf(6);
        reap(child);
        CHECK(system("exit 3") == 3 << 8);
    }
    return nothing;
}

static void forks(void) {
    int lowest = dup(0);
    close(lowest);
    in_threads(2, fork_often);
    CHECK(lowest == 3 && wait(NULL) == -1);
}

static atomic_int holding;

static int hold_loader(struct dl_phdr_info *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    for (holding = 1; holding;) sched_yield();
    return 1;
}

static void *list_libraries(void *nothing) { return dl_iterate_phdr(hold_loader, NULL), nothing; }
static void *burn_briefly(void *nothing) { return leaf(200), nothing; }
static void reopen_libc(void) { CHECK(dlclose(dlopen("libc.so.6", RTLD_NOW)) == 0); }

static void call_as_instrumented(void *function) {
    extern void __cyg_profile_func_enter(void *, void *), __cyg_profile_func_exit(void *, void *);
    __cyg_profile_func_enter(function, NULL), leaf(0.05), __cyg_profile_func_exit(function, NULL);
}

/* The child inherits a lock of the loader's that nobody will release. */
static void fork_in_loader(void) {
    pthread_t lister;
    pthread_create(&lister, NULL, list_libraries, NULL);
    while (!holding) sched_yield();
    alarm(30), reopen_libc(), alarm(0);
    call_as_instrumented(fork_in_loader);
    pid_t child = fork();
    if (child == 0) alarm(30), reopen_libc(), in_threads(1, burn_briefly), _exit(0);
    holding = 0;
    reap(child);
    pthread_join(lister, NULL);
}

static void fill_signal_stack(int UNUSED) {
    volatile char filling[3000];
    filling[0] = 0;
    leaf(200);
    filling[1] = filling[0];
}

static void small_signal_stack(void) {
    static char stack[8192];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fill_signal_stack, .sa_flags = SA_ONSTACK}, NULL);
    leaf(1);
    raise(SIGUSR1);
}

static long bytes_read(void) {
    long bytes;
    FILE *io = fopen("/proc/self/io", "r");
    CHECK(io && fscanf(io, "rchar: %ld", &bytes) == 1 && fclose(io) == 0);
    return bytes;
}

/* Neither the sampler nor the recorder may read the list of mappings at every `dlclose`. */
static void closes(void) {
    enum { MAPPINGS = 2000, LINE_BYTES = 40, TURNS = 2000 };
    for (int i = 0; i < MAPPINGS; i++) mmap(NULL, 4096, i % 2 * PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *after_them = dlsym(RTLD_NEXT, "puts");
    long before = bytes_read();
    for (int i = 0; i < TURNS; i++) reopen_libc(), call_as_instrumented(after_them);
    CHECK(bytes_read() - before < MAPPINGS * LINE_BYTES * TURNS / 10);
}

static int do_nothing(void *UNUSED) { return 0; }
static void *bring_signal_stack(void *nothing) {
    static char stack[65536];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &(stack_t){0}) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    return nothing;
}

static int mappings(void) {
    int lines = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) lines += c == '\n';
    return fclose(maps), lines;
}

/* Starting threads asks the loader nothing, which would clear its error, and leaks nothing. */
static void many_threads(void) {
    thrd_t thread;
    CHECK(!dlopen("./missing.so", RTLD_NOW));
    CHECK(thrd_create(&thread, do_nothing, NULL) == thrd_success && thrd_join(thread, NULL) == thrd_success);
    int before = mappings();
    for (int i = 0; i < 300; i++) in_threads(1, bring_signal_stack);
    CHECK(mappings() < before + 100);
    CHECK(dlerror());
    leaf(100);
}

static void in_coroutine(void) { leaf(200); }

static void guard_in_stack(void) {
    enum { BYTES = 65536 };
    static ucontext_t outer, inner;
    char room[3 * BYTES], *guard = (char *)((size_t)room / BYTES * BYTES + 2 * BYTES);
    CHECK(mprotect(guard, BYTES, PROT_NONE) == 0 && getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = guard - BYTES, .ss_size = BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, in_coroutine, 0);
    CHECK(swapcontext(&outer, &inner) == 0 && mprotect(guard, BYTES, PROT_READ | PROT_WRITE) == 0);
}

static void expect_no_signal_stack(void) {
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
}

static void vendor(void) {
    void *library = dlopen("./libcuda.so.1", RTLD_NOW);
    ((void (*)(void (*)(void)))dlsym(library, "serve_in_thread"))(expect_no_signal_stack);
    leaf(100);
}

MAIN(SCENARIO(allocator), SCENARIO(sleeps), SCENARIO(signals), SCENARIO(timers), SCENARIO(small_stack),
     SCENARIO(libc_signals), SCENARIO(forks), SCENARIO(small_signal_stack), SCENARIO(vendor),
     SCENARIO(fork_in_loader), SCENARIO(closes), SCENARIO(many_threads), SCENARIO(guard_in_stack))
