/* What the test programs share: each is a table of scenarios, picked by the first argument. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <ergscope.h>

#define CHECK(condition)                                                     \
    do {                                                                     \
        if (!(condition)) {                                                  \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);  \
            exit(99);                                                        \
        }                                                                    \
    } while (0)

struct scenario {
    const char *name;
    void (*run)(void);
};
#define SCENARIO(name) {#name, name}

static char **arguments;

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static inline void sleep_ms(long ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0) {}
}

static inline void visit(const char *name, long times) {
    for (long i = 0; i < times; i++) {
        ergscope_begin(name);
        ergscope_end(name);
    }
}

static inline void store_seconds(const char *kind, const char *name, double seconds) {
    char key[64], value[32];
    snprintf(key, sizeof key, "%s.%s", kind, name);
    snprintf(value, sizeof value, "%.9f", seconds);
    ergscope_metadata(key, value);
}

/* Sleeps in a region, and stores the program's own timing of it: from inside as "own.NAME", and
 * from outside as "around.NAME". */
static inline void timed_sleep(const char *name, long ms) {
    double before = now();
    ergscope_begin(name);
    double start = now();
    sleep_ms(ms);
    double seconds = now() - start;
    ergscope_end(name);
    store_seconds("around", name, now() - before);
    store_seconds("own", name, seconds);
}

/* Tells the test how far the program is. */
static inline void say(const char *word) {
    puts(word);
    fflush(stdout);
}

/* Waits for a line, or the end, of the test's input. */
static inline void await_test(void) {
    for (int c = getchar(); c != '\n' && c != EOF; c = getchar()) {}
}

static inline void reap(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static inline void in_threads(int count, void *(*work)(void *)) {
    pthread_t *threads = calloc(count, sizeof *threads);
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    free(threads);
}

#define MAIN(...)                                                            \
    int main(int argc, char **argv) {                                        \
        static const struct scenario all[] = {__VA_ARGS__};                  \
        arguments = argv;                                                    \
        for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++)    \
            if (strcmp(argv[1], all[i].name) == 0) return all[i].run(), 0;   \
        return 98;                                                           \
    }
