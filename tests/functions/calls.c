/* Ways of calling and leaving functions. The first argument chooses one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <ergscope.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED __attribute__((noinline))
#define PLAIN __attribute__((no_instrument_function))
#define KEEP() ({ __asm__ volatile("" ::: "memory"); })
#define TIMES(count) for (long left = (count); left > 0; left--)

CALLED void leaf(void) { KEEP(); }
CALLED void branch(void) { leaf(), leaf(), KEEP(); }
CALLED void after(void) { KEEP(); }

PLAIN static void nested(void) { TIMES(3) branch(); leaf(); }

static jmp_buf landing;
CALLED void third(void) { longjmp(landing, 1); }
CALLED void second(void) { third(), KEEP(); }
CALLED void first(void) { second(), KEEP(); }
/* Its stack pointer lies below those of all three. */
CALLED void roomy(void) {
    char room[20000];
    __asm__ volatile("" ::"r"(room) : "memory");
}
CALLED void jumper(void) {
    if (!setjmp(landing)) first();
    roomy();
}
CALLED void looper(long count) {
    for (volatile long left = count; left > 0; left--)
        if (!setjmp(landing)) first();
}

PLAIN static void jumps(void) { jumper(), looper(3), after(); }
PLAIN static void hot_jumps(void) { looper(300000), after(); }

CALLED void start_phase(void) { ergscope_begin("phase"), KEEP(); }
CALLED void stop_phase(void) { ergscope_end("phase"), KEEP(); }
CALLED void nap(void) { usleep(30000), KEEP(); }

PLAIN static void crossing(void) { start_phase(), nap(), stop_phase(), after(); }

CALLED long descend(long depth) {
    long below = depth > 1 ? descend(depth - 1) : 0;
    __asm__ volatile("" : "+r"(below));
    return below + 1;
}
CALLED long fibonacci(long n) {
    long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

PLAIN static void deep(void) { descend(20000), after(); }
PLAIN static void recursive(void) { printf("%ld\n", fibonacci(27)), after(); }

PLAIN static void hot(void) { TIMES(1000000) branch(); after(); }
PLAIN static void killed(void) { hot(); TIMES(12345) leaf(); raise(SIGKILL); }
PLAIN static void paused(void) {
    TIMES(200000) leaf();
    TIMES(50) {
        ergscope_pause();
        TIMES(777) leaf();
        ergscope_resume();
        TIMES(1000) leaf();
    }
}

CALLED void marked(void) { ergscope_begin("tiny region"), ergscope_end("tiny region"), KEEP(); }
PLAIN static void annotated(void) { TIMES(200000) marked(); }

PLAIN static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
CALLED void moody(int sleeps) {
    if (sleeps) usleep(100000);
    KEEP();
}
/* Prints the time that `moody` sleeps once it has been throttled. */
PLAIN static void changing(void) {
    double slept = 0;
    TIMES(300000) moody(0);
    TIMES(8) {
        double start = seconds();
        moody(1);
        slept += seconds() - start;
        usleep(50000);
    }
    printf("%f\n", slept);
}

CALLED void *worker(void *leaves) {
    TIMES(200000) leaf();
    if (leaves) pthread_exit(NULL);
    return NULL;
}
PLAIN static void threads(void) {
    pthread_t all[4];
    for (long i = 0; i < 4; i++) pthread_create(&all[i], NULL, worker, (void *)(i % 2));
    for (long i = 0; i < 4; i++) pthread_join(all[i], NULL);
    exit(0);
}

CALLED int splits(int really) {
    int child = really ? fork() : 1;
    return KEEP(), child;
}
PLAIN static void forks(void) {
    TIMES(200000) splits(0), leaf();
    int child = splits(1);
    TIMES(1000) leaf();
    if (child) wait(NULL);
}

static volatile long ticks;
CALLED void in_handler(void) { ticks++; }
CALLED void on_alarm(int number) { (void)number, in_handler(), KEEP(); }
/* The handlers' stack lies above that of the functions that they interrupt. */
PLAIN static void signals(void) {
    char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    long branches = 0;
    for (errno = EDOM; ticks < 300; branches++) branch();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld %d\n", branches, ticks, errno == EDOM);
}

static ucontext_t home, away;
CALLED void yields(void) { swapcontext(&away, &home), KEEP(); }
CALLED void resumes(void) { swapcontext(&home, &away), KEEP(); }
CALLED void coroutine(void) { TIMES(100) leaf(), yields(); }
PLAIN static void coroutines(void) {
    static char stack[1 << 16];
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, away.uc_link = &home;
    makecontext(&away, coroutine, 0);
    TIMES(101) resumes();
    after();
}

/* The second is loaded where the first was. */
PLAIN static void plugins(void) {
    TIMES(2) {
        void *library = dlopen(left == 2 ? "./alpha.so" : "./omega.so", RTLD_NOW);
        if (!library || chdir("/")) exit(1);
        ((void (*)(void))dlsym(library, "entry"))();
        if (dlclose(library) || chdir(getenv("PLUGINS"))) exit(1);
    }
}

int main(int argc, char **argv) {
#define CASE(name) if (argc > 1 && !strcmp(argv[1], #name)) return name(), KEEP(), 0;
    CASE(nested) CASE(jumps) CASE(hot_jumps) CASE(crossing) CASE(deep) CASE(recursive) CASE(hot)
    CASE(killed) CASE(paused) CASE(annotated) CASE(changing) CASE(threads) CASE(forks)
    CASE(signals) CASE(coroutines) CASE(plugins)
    return 2;
}
