/* rocprofiler-sdk's buffers, each with a thread that delivers its records. */
#include "sdk.h"

static Buffer buffers[6];
static int buffer_count;

Buffer *find_buffer(uint64_t id) { return id - FIRST_BUFFER < buffer_count ? &buffers[id - FIRST_BUFFER] : NULL; }

static void *deliver_forever(void *argument) {
    Buffer *buffer = argument;
    static _Thread_local Header headers[6000], *list[6000];
    pthread_mutex_lock(&buffer->lock);
    for (;;) {
        while (!buffer->pending) pthread_cond_wait(&buffer->changed, &buffer->lock);
        uint64_t count = buffer->pending, dropped = buffer->dropped;
        pthread_mutex_unlock(&buffer->lock);
        for (size_t i = 0; i < count; i++) {
            Record *record = &buffer->delivering[i];
            headers[i] = (Header){record->category, record->kind, record}, list[i] = &headers[i];
        }
        buffer->deliver(buffer->context, FIRST_BUFFER + (buffer - buffers), list, count, buffer->data, dropped);
        pthread_mutex_lock(&buffer->lock);
        buffer->pending = 0;
        pthread_cond_broadcast(&buffer->changed);
    }
    return NULL;
}

static void in_child(void) {
    for (Buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++) {
        buffer->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
        buffer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        buffer->pending = 0;
        pthread_create(&buffer->thread, NULL, deliver_forever, buffer);
    }
}

__attribute__((constructor)) static void start(void) { pthread_atfork(NULL, NULL, in_child); }

int rocprofiler_create_buffer(uint64_t id, size_t bytes, size_t watermark, int policy, OnRecords *deliver, void *data,
                              uint64_t *handle) {
    CONFIGURING(id);
    if (find_buffer(*handle)) return CONFIGURED;
    /* With the other policy the real one lacks its second half. Its index is 16 times as large. */
    REQUIRE(policy == LOSSLESS && sizeof(Record) <= watermark && watermark <= bytes && bytes <= 1 << 20);
    Buffer *buffer = &buffers[buffer_count];
    *buffer = (Buffer){id, deliver, data, watermark / sizeof(Record), .filling = malloc(bytes), malloc(bytes)};
    REQUIRE(!pthread_create(&buffer->thread, NULL, deliver_forever, buffer));
    return *handle = FIRST_BUFFER + buffer_count++, 0;
}

/* Needs the buffer's lock. */
static void flush(Buffer *buffer, int waits) {
    while (buffer->pending) pthread_cond_wait(&buffer->changed, &buffer->lock);
    Record *full = buffer->filling;
    buffer->filling = buffer->delivering, buffer->delivering = full;
    buffer->pending = buffer->filled, buffer->filled = 0;
    pthread_cond_broadcast(&buffer->changed);
    while (waits && buffer->pending) pthread_cond_wait(&buffer->changed, &buffer->lock);
}

void emplace(Buffer *buffer, Record record, int is_dropped) {
    pthread_mutex_lock(&buffer->lock);
    while (buffer->filled >= buffer->watermark) flush(buffer, 0);
    if (is_dropped) buffer->dropped++;
    else buffer->filling[buffer->filled++] = record;
    pthread_mutex_unlock(&buffer->lock);
}

int rocprofiler_flush_buffer(uint64_t id) {
    Buffer *buffer = find_buffer(id);
    if (!buffer) return NO_BUFFER;
    REQUIRE(!is_finalized && !pthread_equal(pthread_self(), buffer->thread));
    drain_driver(buffer);
    pthread_mutex_lock(&buffer->lock);
    flush(buffer, 1);
    pthread_mutex_unlock(&buffer->lock);
    return 0;
}
