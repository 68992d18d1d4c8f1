/* The HSA runtime's heap. */
#include <pthread.h>

#include "hip.h"

enum { SLOTS = 32 };
static struct { uint64_t address, bytes; } live[SLOTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Addresses are used again at once. */
uint64_t heap_allocate(uint64_t agent, uint64_t bytes) {
    if (bytes >> 40) return 0;
    pthread_mutex_lock(&lock);
    uint64_t slot = 0;
    while (live[slot].address) REQUIRE(++slot < SLOTS);
    uint64_t address = live[slot].address = agent << 32 | slot << 24;
    live[slot].bytes = bytes;
    pthread_mutex_unlock(&lock);
    return address;
}

void heap_free(uint64_t first, uint64_t last) {
    pthread_mutex_lock(&lock);
    for (int slot = 0; slot < SLOTS; slot++)
        if (first <= live[slot].address && live[slot].address <= last) live[slot].address = 0;
    pthread_mutex_unlock(&lock);
}

int hsa_amd_pointer_info(uint64_t address, uint32_t *info, void *allocate, void *count, void *agents) {
    uint64_t slot = address >> 24 & (SLOTS - 1), answer[7] = {*info};
    REQUIRE(*info && *info <= sizeof answer && !allocate);
    pthread_mutex_lock(&lock);
    if (address && live[slot].address == address) answer[0] |= 1ull << 32, answer[3] = live[slot].bytes, answer[5] = address >> 32;
    pthread_mutex_unlock(&lock);
    return memcpy(info, answer, *info), 0;
}

/* HIP's mock holds what offers HSA's table. */
__attribute__((weak)) void start_runtime(void);
int hsa_init(void) { return start_runtime(), 0; }

int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data) {
    for (uint64_t agent = CPU; agent <= GPU_B; agent++)
        if (agent != GPU_A || !fault("a-is-hidden")) visit(agent, data);
    return 0;
}

int hsa_agent_get_info(uint64_t agent, int attribute, uint32_t *value) {
    REQUIRE(CPU <= agent && agent <= GPU_B && (attribute == 17 || attribute == 0xA004));
    return *value = agent == CPU ? 0 : attribute == 17 ? 1 : 2 + 2 * (agent - CPU), 0;
}
