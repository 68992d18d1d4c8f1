// Ways in which a program with Caliper's annotations starts, flushes and ends, by its argument.
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

#include <cassert>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static volatile sig_atomic_t children_ended;

static void visit(const char *name, int times) {
    for (int i = 0; i < times; i++) {
        CALI_CXX_MARK_SCOPE(name);
    }
}

static void expect_no_children() {
    assert(waitpid(-1, nullptr, __WALL | WNOHANG) == -1 && errno == ECHILD);
    assert(children_ended == 0);
}

static void tell_identity(char **argv) {
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, nullptr, &blocked);
    printf("%d %s %s [%s] ignored=%d blocked=%d\n", getpid(), name, argv[0], argv[2],
           signal(SIGUSR1, SIG_DFL) == SIG_IGN, sigismember(&blocked, SIGTERM));
}

static cali::ConfigManager manager(const std::string &options) {
    cali::ConfigManager manager;
    manager.add(("runtime-report,region.count," + options).c_str());
    assert(!manager.error());
    manager.start();
    return manager;
}

// Each flush's file is there when the flush returns.
extern "C" void flush_twice() {
    CALI_MARK_BEGIN("before");
    {
        auto first = manager("output=report.txt");
        CALI_MARK_END("before");
        visit("early", 3);
        first.flush();
        assert(rename("report.txt", "1.txt") == 0);
        visit("early", 4);
        first.flush();
        assert(rename("report.txt", "2.txt") == 0);
    }
    auto second = manager("output=3.txt");
    visit("late", 5);
    second.flush();
}

// Another thread may be in getenv, on the list that libc has allocated.
static void start_beside_getenv() {
    setenv("OWN", "1", 1);
    char **list = environ, *first = list[0];
    manager("output=unused.txt");
    assert(environ != list && list[0] == first && getenv("OWN"));
}

int main(int argc, char **argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    signal(SIGCHLD, [](int) { children_ended = 1; });
#ifdef WITH_MPI
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (mode == "flush") {
        auto late = manager("profile.mpi,output=flushed.txt");
        visit("work", rank + 1);
        MPI_Barrier(MPI_COMM_WORLD);
        late.flush();
        assert(access("flushed.txt", F_OK) == 0);
    } else {
        visit("work", rank + 1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    if (mode == "vanish" && rank == 1) _exit(0);
    return 0;
#endif
    if (mode == "flush") {
        flush_twice();
    } else if (mode == "fork") {
        if (pid_t child = fork()) {
            wait(nullptr);
            visit("parent", 1);
            return printf("%d", child) < 0;
        }
        visit("forked", 3);
    } else if (mode == "workers") {
        visit("parent", 5000);
        for (int visits = 0; visits < 3; visits++) {
            if (fork() == 0) visit("lost", visits), _exit(0);
            wait(nullptr);
        }
        if (fork() == 0) cali_begin_string_byname("function", "lost"), _exit(0);
        return wait(nullptr) < 0;
    } else if (mode == "getenv") {
        start_beside_getenv();
    } else if (mode == "parent") {
        bool is_child;
        visit("parent", 1);
        {
            auto inherited = manager("output=unused.txt");
            is_child = fork() == 0;
        }
        if (is_child) exit(0);
        wait(nullptr);
        return system((std::string(argv[0]) + " child").c_str());
    } else {
        visit(argv[1], 2);
    }
    expect_no_children();
    if (mode == "killed") raise(SIGKILL);
    if (mode == "identity") tell_identity(argv);
    return mode == "identity" ? 7 : 0;
}
