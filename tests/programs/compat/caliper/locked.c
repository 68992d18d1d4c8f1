/* Exits while stdout is another thread's, which the C library's exit does not wait for. */
#include <caliper/cali.h>
#include <pthread.h>
#include <stdio.h>

static void *take_stdout(void *nothing) {
    flockfile(stdout);
    return nothing;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, take_stdout, NULL);
    CALI_WRAP_STATEMENT("locked", pthread_join(thread, NULL));
}
