/* Answers the ioctls of /dev/kfd. */
#include "fake_kfd.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* ---- events: how a sleeping host thread learns that a signal changed ---- */

static struct { int used, set; uint64_t age; } events[MAX_EVENTS];
static pthread_cond_t event_changed = PTHREAD_COND_INITIALIZER;

void set_event(uint32_t id) {
    if (id >= MAX_EVENTS) return;
    pthread_mutex_lock(&lock);
    events[id].set = 1;
    events[id].age++;
    pthread_cond_broadcast(&event_changed);
    pthread_mutex_unlock(&lock);
}

static int create_event(struct kfd_ioctl_create_event_args *a) {
    uint32_t id = 1;
    pthread_mutex_lock(&lock);
    while (id < MAX_EVENTS && events[id].used) id++;
    if (id < MAX_EVENTS) events[id].used = 1, events[id].set = 0;
    pthread_mutex_unlock(&lock);
    a->event_id = a->event_trigger_data = a->event_slot_index = id;
    a->event_page_offset = 4096;
    return id < MAX_EVENTS ? 0 : ENOMEM;
}

/* Always waits for any one event: the runtime rechecks its signals after every wake-up.
 * Of two threads that are about to wait for one event, the first takes it, so no wait lasts longer than this. */
#define LONGEST_WAIT_MS 100
static int wait_events(struct kfd_ioctl_wait_events_args *a) {
    const struct kfd_event_data *wanted = (void *)a->events_ptr;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    uint64_t ns = deadline.tv_nsec + (a->timeout < LONGEST_WAIT_MS ? a->timeout : LONGEST_WAIT_MS) * 1000000ull;
    deadline.tv_sec += ns / 1000000000;
    deadline.tv_nsec = ns % 1000000000;
    int woken = 0;
    uint64_t first_ages = 0;
    pthread_mutex_lock(&lock);
    for (int pass = 0; !woken; pass++) {
        uint64_t ages = 0;
        for (uint32_t i = 0; i < a->num_events; i++) {
            uint32_t id = wanted[i].event_id % MAX_EVENTS;
            woken |= events[id].set;
            events[id].set = 0;
            ages += events[id].age;
        }
        if (pass == 0) first_ages = ages;
        woken |= ages != first_ages;
        if (!woken && pthread_cond_timedwait(&event_changed, &lock, &deadline)) break;
    }
    pthread_mutex_unlock(&lock);
    a->wait_result = woken ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

/* ---- memory ---- */

/* Pinned host memory has a second address on the GPU's side, which copies must translate. */
static struct alias { uint64_t handle, gpu, host, size; struct alias *next; } *aliases;

static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *a) {
    static uint64_t handles;
    a->handle = __atomic_add_fetch(&handles, 1, __ATOMIC_RELAXED);
    if (a->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR && a->mmap_offset != a->va_addr) {
        struct alias *alias = malloc(sizeof *alias);
        if (!alias) return ENOMEM;
        pthread_mutex_lock(&lock);
        *alias = (struct alias){a->handle, a->va_addr, a->mmap_offset, a->size, aliases};
        aliases = alias;
        pthread_mutex_unlock(&lock);
    }
    a->mmap_offset = 4096;
    return 0;
}

static void release(uint64_t handle) {
    pthread_mutex_lock(&lock);
    struct alias **link = &aliases;
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    struct alias *found = *link;
    if (found) *link = found->next;
    pthread_mutex_unlock(&lock);
    free(found);
}

void *on_host(uint64_t address) {
    pthread_mutex_lock(&lock);
    struct alias *a = aliases;
    while (a && address - a->gpu >= a->size) a = a->next;
    if (a) address += a->host - a->gpu;
    pthread_mutex_unlock(&lock);
    return (void *)address;
}

/* ---- ioctls ---- */

static int list_apertures(struct kfd_ioctl_get_process_apertures_new_args *a) {
    struct kfd_process_device_apertures *out = (void *)a->kfd_process_device_apertures_ptr;
    uint32_t count = 0;
    for (int node = 0; node < MAX_NODES && count < a->num_of_nodes; node++) {
        char path[96];
        unsigned id = 0;
        snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%d/gpu_id", node);
        FILE *file = fopen(path, "r");
        if (!file) break;
        if (fscanf(file, "%u", &id) == 1 && id)
            out[count++] = (struct kfd_process_device_apertures){
                .lds_base = 1ull << 48, .lds_limit = (1ull << 48) + UINT32_MAX,
                .scratch_base = 2ull << 48, .scratch_limit = (2ull << 48) + UINT32_MAX,
                .gpuvm_base = 1 << 24, .gpuvm_limit = (1ull << 47) - 1, .gpu_id = id};
        fclose(file);
    }
    a->num_of_nodes = count;
    return 0;
}

/* Matched by number alone: some argument structs have grown since the system's header was written. */
#define NR(name) _IOC_NR(AMDKFD_IOC_##name)
static int kfd_ioctl(unsigned number, void *a) {
    switch (number) {
    case NR(GET_VERSION): *(struct kfd_ioctl_get_version_args *)a = (struct kfd_ioctl_get_version_args){1, 11}; return 0;
    case NR(GET_PROCESS_APERTURES_NEW): return list_apertures(a);
    case NR(CREATE_QUEUE): return create_queue(a);
    case NR(DESTROY_QUEUE): return destroy_queue(*(uint32_t *)a);
    case NR(CREATE_EVENT): return create_event(a);
    case NR(DESTROY_EVENT): STORE(&events[*(uint32_t *)a % MAX_EVENTS].used, 0); return 0;
    case NR(SET_EVENT): set_event(*(uint32_t *)a); return 0;
    case NR(WAIT_EVENTS): return wait_events(a);
    case NR(GET_CLOCK_COUNTERS): {
        struct kfd_ioctl_get_clock_counters_args *c = a;
        c->gpu_clock_counter = c->cpu_clock_counter = c->system_clock_counter = now_ns();
        c->system_clock_freq = 1000000000;
        return 0;
    }
    case NR(ALLOC_MEMORY_OF_GPU): return allocate(a);
    case NR(FREE_MEMORY_OF_GPU): release(*(uint64_t *)a); return 0;
    case NR(MAP_MEMORY_TO_GPU):
    case NR(UNMAP_MEMORY_FROM_GPU): {
        struct kfd_ioctl_map_memory_to_gpu_args *m = a;
        m->n_success = m->n_devices;
        return 0;
    }
    case NR(SET_XNACK_MODE): *(int32_t *)a = 0; return 0;
    case NR(AVAILABLE_MEMORY): *(uint64_t *)a = 16ull << 30; return 0;
    case NR(ACQUIRE_VM): case NR(RESET_EVENT): case NR(SET_CU_MASK): case NR(ALLOC_QUEUE_GWS):
    case NR(SET_MEMORY_POLICY): case NR(SET_SCRATCH_BACKING_VA): case NR(SET_TRAP_HANDLER): case NR(UPDATE_QUEUE):
        return 0;
    default: return EINVAL;
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !is_device(fd)) return syscall(SYS_ioctl, (long)fd, request, argument);
    int error = kfd_ioctl(_IOC_NR(request), argument);
    if (error) errno = error;
    return error ? -1 : 0;
}
