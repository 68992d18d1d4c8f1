/* A library whose function is called NAME, and which can start a thread as a vendor's does. */
#include <pthread.h>

#include "../programs/burn.h"

BURNER(NAME)

static void *serve(void *then) {
    NAME(200);
    ((void (*)(void))then)();
    return NULL;
}

void serve_in_thread(void (*then)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, (void *)then);
    pthread_join(thread, NULL);
}
