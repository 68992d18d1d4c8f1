/* Programs for the stand-in driver, chosen by the first argument. */
#include "mock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <ergscope.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MS 1000000ull
#define IN(region) for (int once = (ergscope_begin(region), 1); once; once = (ergscope_end(region), 0))

static void launch(const char *region, const char *kernel, int count) {
    IN(region) while (count--) mock_launch(kernel, 100);
    mock_call(SYNCHRONIZE);
}

static void basics(void) {
    mock_call(MALLOC);
    IN("copies") {
        mock_transfer(MEMCPY, COPY, 1, 5000000000);
        mock_transfer(MEMCPY, COPY, 2, 200);
        mock_transfer(MEMCPY, COPY, 8, 300);
        mock_transfer(MEMCPY_PEER, PEER_COPY, 10, 400);
        mock_transfer(SET, MEMSET, 0, 500);
    }
    IN("solve") {
        for (int i = 0; i < 3; i++) mock_launch("_Z4stepPf", 20 * MS), mock_call(LAST_ERROR);
        IN("library") mock_launch_through_driver("gemm", 5 * MS);
    }
    IN("replay") for (int i = 0; i < 4; i++) mock_launch_graph("node", 1000, 250);
    IN("wait") mock_call(SYNCHRONIZE);
}

static void *worker(void *name) { return launch(name, name, 20000), NULL; }

static void threads(void) {
    pthread_t ids[3];
    char *names[] = {"a", "b", "c"};
    for (int i = 0; i < 3; i++) pthread_create(&ids[i], NULL, worker, names[i]);
    for (int i = 0; i < 3; i++) pthread_join(ids[i], NULL);
}

static void two_devices(void) {
    for (int device = 0; device < 2; device++) {
        mock_use_device(device);
        mock_launch(device ? "on_second" : "on_first", 500 * MS);
        mock_call(SYNCHRONIZE);
    }
}

static long peak_kb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Prints the memory that it added. A graph of no kernels is a launch that never gets a record. */
static void flood(void) {
    long before = peak_kb();
    IN("flood") for (int i = 0; i < 2000000; i++) mock_launch("tiny", 1), mock_launch_graph("", 0, 0);
    mock_call(SYNCHRONIZE);
    printf("%ld\n", peak_kb() - before);
}

static void require_other_threads_deaf(void) {
    int others = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        if (atoi(task->d_name) == 0 || atoi(task->d_name) == getpid()) continue;
        char text[300];
        unsigned long long blocked = 0;
        snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
        FILE *status = fopen(text, "r");
        while (fgets(text, sizeof text, status)) sscanf(text, "SigBlk: %llx", &blocked);
        for (int signal = 1; signal < 32; signal++)
            REQUIRE(blocked >> (signal - 1) & 1 || signal == SIGKILL || signal == SIGSTOP);
        others++;
    }
    sigset_t own;
    pthread_sigmask(SIG_SETMASK, NULL, &own);
    REQUIRE(others > 0 && !sigismember(&own, SIGINT));
}

/* ---- a profiler of the program's own, which finds CUPTI by dlsym ---- */

static uint8_t own_buffer[1 << 16] __attribute__((aligned(8)));
static size_t seen;

static int cupti(const char *name, void *a, void *b, void *c) {
    int (*function)(void *, void *, void *) = dlsym(dlopen("libcupti.so.13", RTLD_NOW), name);
    return function(a, b, c);
}

static void lend(uint8_t **buffer, size_t *size, size_t *most) { *buffer = own_buffer, *size = sizeof own_buffer, *most = 0; }

static void take(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    REQUIRE(!context && !stream && buffer == own_buffer && size == sizeof own_buffer);
    seen += used;
}

static void ignore(void) {}

static void start_profiler(const char *style) {
    void *handle;
    if (!strcmp(style, "subscriber")) REQUIRE(!cupti("cuptiSubscribe", &handle, ignore, NULL));
    if (!strcmp(style, "clock")) REQUIRE(!cupti("cuptiActivityRegisterTimestampCallback", wall_ns, NULL, NULL));
    if (!strcmp(style, "enable")) REQUIRE(!cupti("cuptiActivityEnable", (void *)KERNEL, NULL, NULL));
    REQUIRE(!cupti("cuptiActivityRegisterCallbacks", lend, take, NULL));
    if (strcmp(style, "enable")) REQUIRE(!cupti("cuptiActivityEnable", (void *)KERNEL, NULL, NULL));
}

/* Prints how many kernels the profiler got. It asked for no copies. */
static void profile(const char *style) {
    start_profiler(style);
    mock_transfer(MEMCPY, COPY, 1, 8);
    launch("theirs", "seen_by_them", 20);
    cupti("cuptiActivityFlushAll", (void *)1, NULL, NULL);
    printf("%g\n", seen / 216.0);
}

static int waiting;

static void *wait_for_gpu(void *unused) {
    IN("waiter") {
        __atomic_store_n(&waiting, 1, __ATOMIC_RELEASE);
        mock_call(SYNCHRONIZE);
    }
    return unused;
}

static void profile_during_a_call(void) {
    pthread_t waiter;
    mock_launch("long", 200 * MS);
    pthread_create(&waiter, NULL, wait_for_gpu, NULL);
    while (!__atomic_load_n(&waiting, __ATOMIC_ACQUIRE)) usleep(1000);
    usleep(20000);
    profile("subscriber");
    pthread_join(waiter, NULL);
}

static int is_child;

static void launch_while_exiting(void) {
    if (!is_child) launch("destructor", "last", 2);
}

static void in_child(int launches) {
    int status;
    if (fork() == 0) {
        for (is_child = 1; launches--;) mock_launch("lost", 100);
        mock_call(QUERY), exit(0);
    }
    REQUIRE(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
#define CASE(name) if (!strcmp(argv[1], name))
    CASE("basics") basics();
    CASE("threads") threads();
    CASE("devices") two_devices();
    CASE("flood") flood();
    CASE("profile-first") profile(argv[2]);
    CASE("profile-later") launch("ours", "seen_by_us", 10), profile(argv[2]);
    CASE("profile-during-call") profile_during_a_call();
    CASE("signals") mock_call(MALLOC), require_other_threads_deaf();
    CASE("unfinished") launch("short", "done", 1), mock_launch("endless", 3600000 * MS);
    CASE("window") {
        launch("before", "warming", 3);
        mock_call(START), usleep(2000), launch("within", "wanted", 4), usleep(2000), mock_call(STOP);
        usleep(2000), launch("after", "cooling", 5);
    }
    CASE("late") {
        IN("early") mock_launch("slow", 300 * MS);
        for (int i = 0; i < 500000; i++) mock_call(QUERY);
        mock_call(SYNCHRONIZE);
    }
    CASE("lifecycle") {
        atexit(launch_while_exiting);
        launch("before", "first", 5);
        mock_call(RESET);
        launch("after", "second", 6);
        in_child(0);
    }
    CASE("child") launch("before", "first", 5), in_child(3);
    CASE("killed") {
        launch("before", "first", 5);
        getchar();
        raise(SIGKILL);
    }
}
