/* work MILLISECONDS [RANK SIGNAL]: stays in a region for that long; that rank then raises the signal. */
#include <ergscope.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments) {
    const char *rank = getenv("SLURM_PROCID");
    ergscope_begin("work");
    usleep(1000 * atoi(arguments[1]));
    if (count > 3 && rank && atoi(rank) == atoi(arguments[2])) raise(atoi(arguments[3]));
    ergscope_end("work");
    if (wait(NULL) != -1) return puts("it has a child that it did not start"), 1;
    return 0;
}
