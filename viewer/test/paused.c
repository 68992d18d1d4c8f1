/* Measuring is paused between two regions. */
#include <unistd.h>

#include <ergscope.h>

static void work(const char *name) {
    ergscope_begin(name);
    usleep(20000);
    ergscope_end(name);
}

int main(void) {
    work("before");
    ergscope_pause();
    usleep(100000);
    ergscope_resume();
    work("after");
    return 0;
}
