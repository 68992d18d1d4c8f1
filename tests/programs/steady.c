/* What the fault harness measures. Each scenario's counts are known without ergscope. */
#include "scenario.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>

static long argument(int index) { return atol(arguments[index]); }

/* A file that shows the harness how far the program is, even once that is killed. */
static struct {
    _Atomic uint64_t pid, is_finished;
    struct { _Atomic uint64_t begun, done; } main, thread, child;
} *ledger;

#define VISITS(who, times)                  \
    for (long i = 0; i < (times); i++) {    \
        ledger->who.begun++;                \
        errno = EDOM;                       \
        ergscope_begin(#who);               \
        ergscope_end(#who);                 \
        CHECK(errno == EDOM);               \
        ledger->who.done++;                 \
    }

static uint64_t mix(uint64_t sum, uint64_t value) { return (sum ^ value) * 0x100000001b3; }

static void *pace_thread(void *sum) {
    for (long step = 0; step < argument(3); step++) {
        VISITS(thread, argument(4));
        *(uint64_t *)sum = mix(*(uint64_t *)sum, step);
        sleep_ms(10);
    }
    return NULL;
}

/* LEDGER STEPS BURST: two threads make a burst of visits every 10 ms, and now and then a child
 * does. It prints a checksum of its work. */
static void paces(void) {
    int file = open(arguments[2], O_RDWR);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(ledger != MAP_FAILED && close(file) == 0);
    ledger->pid = getpid();
    uint64_t sum = 1, thread_sum = 2;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, pace_thread, &thread_sum) == 0);
    for (long step = 0; step < argument(3); step++) {
        ergscope_begin("step");
        VISITS(main, argument(4));
        if (step % 10 == 0) {
            int status;
            pid_t child = fork();
            if (child == 0) {
                VISITS(child, 10);
                exit(step % 100);
            }
            CHECK(waitpid(child, &status, 0) == child);
            sum = mix(sum, status);
        }
        sleep_ms(10);
        ergscope_end("step");
    }
    pthread_join(thread, NULL);
    printf("%lx\n", mix(sum, thread_sum));
    fflush(stdout);
    ledger->is_finished = 1;
}

/* Does COUNT of something in ten parts. After each the harness looks at the memory in use. */
static void in_tenths(void (*work)(long)) {
    for (int tenth = 0; tenth < 10; tenth++) {
        work(argument(2) / 10);
        printf("%d\n", getpid());
        fflush(stdout);
        await_test();
    }
}

static void *visit_once(void *unused) { return visit("unit", 1), unused; }
static void start_threads(long count) {
    for (long i = 0; i < count; i += 10) in_threads(10, visit_once);
}
static void threads(void) { in_tenths(start_threads); }

static void once(void) { visit("unit", 1); }
static void start_processes(long count) {
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0 && i % 2) execl(arguments[0], arguments[0], "once", NULL);
        if (child == 0) once(), exit(0);
        reap(child);
    }
}
static void processes(void) { in_tenths(start_processes); }

static void make_visits(long count) {
    ergscope_region region = ergscope_define("unit");
    for (long i = 0; i < count; i++) ergscope_enter(region), ergscope_exit(region);
}
static void visits(void) { in_tenths(make_visits); }

static pthread_barrier_t all_there;
static void *visit_together(void *unused) {
    ergscope_begin("unit");
    pthread_barrier_wait(&all_there);
    ergscope_end("unit");
    return unused;
}

/* COUNT threads that are all alive at once. */
static void crowd(void) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    CHECK(pthread_setattr_default_np(&small) == 0);
    pthread_barrier_init(&all_there, NULL, argument(2));
    in_threads(argument(2), visit_together);
}

MAIN(SCENARIO(paces), SCENARIO(threads), SCENARIO(once), SCENARIO(processes), SCENARIO(visits),
     SCENARIO(crowd))
