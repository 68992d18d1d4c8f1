/* Recurses 200 deep, and passes a mark on each side of a pause. */
#include <ergscope.h>
#include <unistd.h>

static void recurse(int depth) {
    ergscope_begin("recurse");
    if (depth > 1) recurse(depth - 1);
    ergscope_end("recurse");
}

int main(void) {
    ergscope_begin("main");
    recurse(200);
    ergscope_mark("checkpoint");
    usleep(50000);
    ergscope_pause();
    usleep(100000);
    ergscope_resume();
    usleep(50000);
    ergscope_mark("checkpoint");
    ergscope_end("main");
}
