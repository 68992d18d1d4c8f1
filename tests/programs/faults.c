/* Programs that end badly, or go on while the test does something to ergscope. */
#include "scenario.h"

#include <sys/resource.h>

static void lead_up(void) {
    visit("done", 1000);
    ergscope_begin("outer");
    ergscope_begin("inner");
    sleep_ms(50);
}

static void killed(void) { lead_up(), raise(SIGKILL); }
static void terminated(void) { lead_up(), raise(SIGTERM); }
static void exits_at_once(void) { lead_up(), _exit(3); }
static void returns(void) { lead_up(); }

static void crashes(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    lead_up();
    *(volatile int *)NULL = 1;
}

static void successor(void) { timed_sleep("successor", 1000); }
static void execs(void) { lead_up(), execl(arguments[0], arguments[0], "successor", NULL); }

static void waits(void) {
    lead_up();
    say("ready");
    await_test();
    ergscope_end("inner");
    ergscope_end("outer");
}

/* Prints the time at which each visit was over, for ever. */
static void ticks(void) {
    ergscope_begin("main");
    for (;;) {
        visit("tick", 1);
        printf("%.6f\n", now());
        fflush(stdout);
        sleep_ms(20);
    }
}

/* Far more than a pool holds, then a little more once the test says so. */
static void *flood(void *unused) {
    ergscope_begin("main");
    ergscope_begin("left during the flood");
    visit("flood", 2000000);
    ergscope_end("left during the flood");
    ergscope_begin("entered during the flood");
    pthread_barrier_wait(unused);
    pthread_barrier_wait(unused);
    visit("afterwards", 500);
    ergscope_end("entered during the flood");
    ergscope_end("main");
    return NULL;
}
static void floods(void) {
    pthread_barrier_t step;
    pthread_t threads[4];
    pthread_barrier_init(&step, NULL, 5);
    say("ready");
    await_test();
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, flood, &step);
    pthread_barrier_wait(&step);
    say("flooded");
    await_test();
    pthread_barrier_wait(&step);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    CHECK(system("true") == 0);
    say("finished");
}

/* Its times are noisy enough to fill a small disk. */
static void fills(void) {
    visit("early", 10);
    sleep_ms(600);
    for (int i = 0; i < 3000000; i++) {
        for (volatile int spin = rand() % 64; spin > 0; spin--) {}
        visit("late", 1);
    }
    say("finished");
}

/* A hundred children that all live at once. */
static void broods(void) {
    int hold[2], ready[2];
    char byte;
    CHECK(pipe(hold) == 0 && pipe(ready) == 0);
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            visit("child", 1);
            CHECK(close(hold[1]) == 0 && write(ready[1], "", 1) == 1 && read(hold[0], &byte, 1) == 0);
            exit(0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
    sleep_ms(100);
    close(hold[1]);
    while (wait(NULL) > 0) {}
}

static void forks_without_descriptors(void) {
    visit("parent", 1);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    pid_t child = fork();
    if (child == 0) visit("child", 1), _exit(0);
    reap(child);
}

MAIN(SCENARIO(killed), SCENARIO(terminated), SCENARIO(exits_at_once), SCENARIO(returns),
     SCENARIO(crashes), SCENARIO(successor), SCENARIO(execs), SCENARIO(waits), SCENARIO(ticks),
     SCENARIO(floods), SCENARIO(fills), SCENARIO(broods), SCENARIO(forks_without_descriptors))
