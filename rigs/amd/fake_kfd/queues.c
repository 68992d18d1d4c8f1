/* Serves each compute and copy queue with a thread. */
#include "fake_kfd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define UNPLANTED_KERNEL_NS 10000

static void nap(uint64_t ns) { nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL); }

struct signal { int64_t kind, value; uint64_t mailbox; uint32_t event, unused; uint64_t start, end; };

static struct queue {
    int used, stop, node;
    pthread_t thread;
    uint8_t *ring;
    uint64_t size, *read, *write;
} queues[MAX_QUEUES];

static uint64_t *drawn_nanojoules; /* ROOT/load, one counter per KFD node */

/* FAKE_AMD_LOOP=THREADS,NS,WATTS: an unplanted kernel whose workgroups are THREADS wide runs for NS times the 32-bit
 * count that follows its first pointer. */
static struct { uint64_t threads, ns, watts; } loop;

static void start_engine(void) {
    sscanf(getenv("FAKE_AMD_LOOP") ?: "", "%lu,%lu,%lu", &loop.threads, &loop.ns, &loop.watts);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/load", getenv("FAKE_AMD_ROOT"));
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *map = mmap(NULL, 8 * MAX_NODES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (map != MAP_FAILED) drawn_nanojoules = map;
    if (fd >= 0) close(fd);
}

/* Naps briefly at first, then longer, so that idle queues cost little. Returns 0 once the queue is closed. */
static int idle(struct queue *q, unsigned *rounds) {
    nap(++*rounds < 200 ? 10000 : 500000);
    return !LOAD(&q->stop);
}

static void occupy(struct queue *q, uint64_t start, uint64_t ns, uint64_t watts) {
    for (uint64_t done = 0; done < ns && !LOAD(&q->stop);) {
        if (ns - done > 20000) nap(ns - done > 250000 ? 250000 : ns - done - 10000);
        uint64_t elapsed = now_ns() - start;
        if (elapsed > ns) elapsed = ns;
        if (drawn_nanojoules) __atomic_add_fetch(&drawn_nanojoules[q->node], watts * (elapsed - done), __ATOMIC_RELAXED);
        done = elapsed;
    }
}

static void count(uint64_t *counter, uint64_t expected) {
    if ((*counter)++ == expected) return;
    fprintf(stderr, "fake_kfd: a kernel expected its counter at %lu, not %lu\n", expected, *counter - 1);
    abort();
}

static uint64_t run_kernel(struct queue *q, const uint64_t *packet, uint64_t start) {
    const uint32_t *descriptor = (void *)packet[4];
    const uint64_t *arguments = (void *)packet[5];
    /* The HSA runtime uploads code objects, descriptors included, with a copy kernel of its own. That one has
     * no declared arguments, code right behind its descriptor, and (source, target) pairs ending in the limits. */
    if (descriptor[2] == 0 && descriptor[4] == 256 && arguments && arguments[2] - arguments[0] == arguments[3] - arguments[1]) {
        uint64_t limit = arguments[(arguments[0] ^ arguments[1]) & 3 ? 4 : 8];
        memmove(on_host(arguments[1]), on_host(arguments[0]), limit - arguments[0]);
        return now_ns();
    }
    /* HIP copies within a device by a kernel that takes (source, target, bytes, two counts, the end of the target). */
    if (arguments && descriptor[2] >= 40 && arguments[3] >> 32 && arguments[4] == arguments[1] + arguments[2] - (uint32_t)arguments[3]) {
        memmove(on_host(arguments[1]), on_host(arguments[0]), arguments[2]);
        occupy(q, start, UNPLANTED_KERNEL_NS, 0);
        return start + UNPLANTED_KERNEL_NS;
    }
    for (uint32_t i = 0; arguments && 8 * (i + 3) <= descriptor[2]; i++)
        if (arguments[i] == PLANT) {
            uint64_t ns = arguments[i + 1], watts = arguments[i + 2];
            if (8 * (i + 6) <= descriptor[2] && arguments[i + 3] == COUNT) count((uint64_t *)arguments[i + 4], arguments[i + 5]);
            occupy(q, start, ns, watts);
            return start + ns;
        }
    uint64_t ns = UNPLANTED_KERNEL_NS, watts = 0;
    if (loop.threads && loop.threads == (packet[0] >> 32 & 0xffff) && arguments && descriptor[2] >= 12)
        ns = loop.ns * (uint32_t)arguments[1], watts = loop.watts;
    occupy(q, start, ns, watts);
    return start + ns;
}

static int barrier_open(const uint64_t *packet, int type) {
    if (type == 0) { /* vendor packet: only format 2, "barrier on value", waits */
        const struct signal *s = (void *)packet[1];
        if ((packet[0] >> 16 & 0xff) != 2 || !s) return 1;
        int64_t have = LOAD(&s->value) & packet[3], want = packet[2];
        int results[] = {have == want, have != want, have < want, have >= want};
        return results[packet[4] & 3];
    }
    int listed = 0, zero = 0;
    for (int i = 1; i <= 5; i++)
        if (packet[i]) listed++, zero += LOAD(&((struct signal *)packet[i])->value) == 0;
    return type == 3 ? zero == listed : zero > 0 || !listed;
}

/* AQL: 64-byte packets, valid once the type in the low byte is no longer 1. Type 2 is a kernel. */
static void *serve_compute(void *argument) {
    struct queue *q = argument;
    prctl(PR_SET_TIMERSLACK, 1000);
    /* A GPU does not wait for a busy host. Without the privilege, kernels and their joules come late. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
    for (uint64_t index = LOAD(q->read);; index++) {
        uint64_t *slot = (uint64_t *)(q->ring + index * 64 % q->size), packet[8];
        unsigned rounds = 0;
        while (LOAD(q->write) <= index || LOAD((uint8_t *)slot) == 1)
            if (!idle(q, &rounds)) return NULL;
        memcpy(packet, slot, sizeof packet);
        int type = packet[0] & 0xff;
        for (rounds = 0; type != 2 && !barrier_open(packet, type);)
            if (!idle(q, &rounds)) return NULL;
        uint64_t start = now_ns(), end = type == 2 ? run_kernel(q, packet, start) : start + 1;
        STORE((uint16_t *)slot, 1);
        STORE(q->read, index + 1);
        struct signal *s = (void *)packet[7];
        if (s) {
            uint32_t event = s->mailbox ? s->event : 0;
            s->start = start;
            s->end = end;
            __atomic_sub_fetch(&s->value, 1, __ATOMIC_RELEASE);
            if (event) set_event(event);
        }
    }
}

static uint64_t pair(const uint32_t *words) { return words[0] | (uint64_t)words[1] << 32; }
static void *address_at(const uint32_t *words) { return on_host(pair(words)); }

/* SDMA, the copy engine: packets of 32-bit words with the opcode in the low byte. Copies are really made. */
static void *serve_copies(void *argument) {
    struct queue *q = argument;
    prctl(PR_SET_TIMERSLACK, 1000);
    for (uint64_t position = LOAD(q->read);;) {
        unsigned rounds = 0, words;
        while (LOAD(q->write) <= position)
            if (!idle(q, &rounds)) return NULL;
        const uint32_t *w = (uint32_t *)(q->ring + position % q->size);
        switch (w[0] & 0xffff) {
        case 0: words = 1 + (w[0] >> 16 & 0x3fff); break; /* padding */
        case 1: {                                         /* linear copy */
            uint64_t start = now_ns(), bytes = (w[1] & 0x3fffffff) + 1;
            memmove(address_at(w + 5), address_at(w + 3), bytes);
            occupy(q, start, bytes / COPY_BYTES_PER_NS, 0);
            words = 7;
            break;
        }
        case 5: STORE((uint32_t *)address_at(w + 1), w[3]); words = 4; break; /* fence */
        case 6: set_event(w[1] & 0xfffffff); words = 2; break;                /* interrupt */
        case 8: /* wait for a word of memory; without the top bit it is a register flush */
            for (rounds = 0; w[0] >> 31 && (LOAD((uint32_t *)address_at(w + 1)) & w[4]) != w[3];)
                if (!idle(q, &rounds)) return NULL;
            words = 6;
            break;
        case 10: /* 64-bit add */
            __atomic_add_fetch((uint64_t *)address_at(w + 1), pair(w + 3), __ATOMIC_RELEASE);
            words = 8;
            break;
        case 0x20d: STORE((uint64_t *)address_at(w + 1), now_ns()); words = 3; break; /* timestamp */
        default:
            fprintf(stderr, "fake_kfd: copy-engine packet %#x is not implemented\n", w[0]);
            abort();
        }
        STORE(q->read, position += 4 * words);
    }
}

int create_queue(struct kfd_ioctl_create_queue_args *a) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_engine);
    uint32_t id = 0;
    pthread_mutex_lock(&lock);
    while (id < MAX_QUEUES && queues[id].used) id++;
    if (id < MAX_QUEUES)
        queues[id] = (struct queue){.used = 1, .node = (a->gpu_id - GPU_ID_BASE) % MAX_NODES,
                                    .ring = (void *)a->ring_base_address, .size = a->ring_size,
                                    .read = (void *)a->read_pointer_address, .write = (void *)a->write_pointer_address};
    pthread_mutex_unlock(&lock);
    if (id == MAX_QUEUES) return ENOMEM;
    a->queue_id = id;
    a->doorbell_offset = 8 * id; /* never read: the threads watch the write pointer */
    int compute = a->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
    return pthread_create(&queues[id].thread, NULL, compute ? serve_compute : serve_copies, &queues[id]);
}

int destroy_queue(uint32_t id) {
    if (id >= MAX_QUEUES || !LOAD(&queues[id].used)) return EINVAL;
    STORE(&queues[id].stop, 1);
    pthread_join(queues[id].thread, NULL);
    STORE(&queues[id].used, 0);
    return 0;
}
