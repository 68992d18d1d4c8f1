/* Programs whose time lies in known functions. */
#include "../programs/scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <threads.h>
#include <ucontext.h>

#include "../programs/burn.h"

BURNER(seventy)
BURNER(thirty)
BURNER(leaf)
BURNER(unseen)
BURNER(in_thread)
BURNER(in_c11_thread)
BURNER(in_fork)
BURNER(in_exec)

/* Each turn can move one sample of 150 to the other function. */
static KEEP void split(void) {
    for (int i = 0; i < 3; i++) seventy(350), thirty(150);
    NO_TAIL_CALL;
}

static void *deaf_thread(void *nothing) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    in_thread(100);
    return nothing;
}

static int c11_thread(void *UNUSED) { return in_c11_thread(200), 7; }

static void executed(void) { in_exec(200); }

static void *load(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    void (*burner)(double) = (void (*)(double))dlsym(library, name);
    burner(200);
    return library;
}

static void family(void) {
    thrd_t thread;
    int result;
    in_threads(2, deaf_thread);
    CHECK(thrd_create(&thread, c11_thread, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 7);
    pid_t child = fork();
    if (child == 0) {
        in_fork(200);
        execl(arguments[0], arguments[0], "executed", NULL);
    }
    reap(child);
    /* The second library takes the addresses of the first. */
    dlclose(load("./first.so", "in_first"));
    load("./second.so", "in_second");
}

static KEEP void recurse(int depth) {
    volatile char frame[200];
    frame[0] = 0;
    depth ? recurse(depth - 1) : leaf(300);
    frame[1] = frame[0];
}

static KEEP void large_frame(void) {
    volatile char frame[2 << 20];
    frame[0] = 0;
    leaf(300);
    frame[1] = frame[0];
}

/* gcc describes such a frame by an expression that reads memory. */
static KEEP void realigned(int length) {
    _Alignas(64) volatile char aligned[64];
    volatile char variable[length];
    aligned[0] = variable[0] = 0;
    leaf(300);
    aligned[1] = variable[0] + aligned[0];
}

static KEEP void handler(int UNUSED) {
    leaf(300);
    NO_TAIL_CALL;
}

static KEEP void interrupted(void) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    NO_TAIL_CALL;
}

static inline __attribute__((always_inline)) void inlined(void) { BURN(300); }

static KEEP void around_inlined(void) { inlined(); }

static KEEP void awkward(void) {
    recurse(3000);
    large_frame();
    realigned(100);
    interrupted();
    around_inlined();
    NO_TAIL_CALL;
}

#ifdef __x86_64__
/* Like a BLAS kernel, it moves the stack pointer without saying so. */
void bare_assembly(void);
__asm__(".text; .type bare_assembly, @function; bare_assembly: .cfi_startproc;"
        "sub $4096, %rsp; movq $0, (%rsp); mov $300000, %eax; 1: dec %eax; jnz 1b;"
        "add $4096, %rsp; ret; .cfi_endproc; .size bare_assembly, .-bare_assembly");
#else
#define bare_assembly() SPIN(300000)
#endif

static KEEP void assembly(void) {
    FOR_CPU_MS(300) bare_assembly();
    NO_TAIL_CALL;
}

static KEEP void on_own_stack(void) { leaf(300), ({ NO_TAIL_CALL; }); }

static void coroutine(void) {
    static char stack[16 << 10];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, on_own_stack, 0);
    swapcontext(&outer, &inner);
}

static KEEP void in_even(void) { SPIN(50000); }
static KEEP void in_odd(void) { SPIN(50001); }

static void *alternate(void *nothing) {
    ergscope_begin("step");
    FOR_CPU_MS(300) {
        ergscope_begin("even"), in_even(), ergscope_end("even");
        ergscope_begin("odd"), in_odd(), ergscope_end("odd");
    }
    ergscope_end("step");
    return nothing;
}

static void regions(void) {
    thirty(200);
    ergscope_begin("long");
    in_threads(2, alternate);
    seventy(600);
    ergscope_end("long");
}

static void paused(void) {
    leaf(150);
    ergscope_pause();
    unseen(150);
    pid_t child = fork();
    if (child == 0) unseen(150), _exit(0);
    reap(child);
    ergscope_resume();
    leaf(150);
}

static void killed(void) {
    leaf(300);
    raise(SIGKILL);
}

static void waiting(void) {
    leaf(300);
    say("burnt");
    await_test();
}

/* The file tells a stand-in sensor to raise its power. */
static void heating(void) {
    thirty(500);
    sleep_ms(300);
    close(creat("hot", 0666));
    seventy(500);
}

MAIN(SCENARIO(split), SCENARIO(family), SCENARIO(executed), SCENARIO(awkward), SCENARIO(assembly),
     SCENARIO(coroutine), SCENARIO(regions), SCENARIO(paused), SCENARIO(killed), SCENARIO(waiting),
     SCENARIO(heating))
