/* Writes over its own pool, as a program with a stray pointer might. */
#include "scenario.h"

#include <stdint.h>

static uint64_t seed;

static uint64_t noise(void) {
    uint64_t bits = seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Its bytes that it may write, and how many there are. */
static unsigned char *pool;
static struct { size_t start, end; } writable[8];
static int stretches;

static void find_pool(void) {
    char line[512], access[8];
    unsigned char *start, *end;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && stretches < 8) {
        if (!strstr(line, "memfd:ergscope ") || sscanf(line, "%p-%p %7s", &start, &end, access) != 3) continue;
        if (!pool) pool = start;
        if (access[1] == 'w') writable[stretches].start = start - pool, writable[stretches++].end = end - pool;
    }
    fclose(maps);
    CHECK(stretches > 0);
}

static void put(size_t offset, unsigned char byte) {
    for (int i = 0; i < stretches; i++)
        if (offset >= writable[i].start && offset < writable[i].end) ((volatile unsigned char *)pool)[offset] = byte;
}

/* `count` stretches of `bytes`, `stride` apart. */
struct part { size_t start, bytes, count, stride; };

static void scribble(struct part part) {
    size_t start = part.start + noise() % part.count * part.stride, at = noise() % part.bytes;
    unsigned char fill = noise() % 2 ? noise() : noise() % 5;
    switch (noise() % 5) {
    case 0: return put(start + at, noise());
    case 1: return put(start + at, fill);
    case 2:
        for (size_t i = 0; i < 8; i++) put(start + at / 8 * 8 + i, noise());
        return;
    case 3:
        for (; at < part.bytes; at++) put(start + at, fill);
        return;
    default:
        for (; at < part.bytes; at++) put(start + at, noise());
    }
}

static void record(long visits) {
    char name[32];
    snprintf(name, sizeof name, "name %d", (int)(noise() % 50));
    ergscope_begin(name);
    visit("scribbler", visits);
    ergscope_metric("value", 1.5);
    ergscope_mark("mark");
    ergscope_metadata("key", name);
    ergscope_pause();
    ergscope_resume();
    ergscope_end(name);
}

static void be_scribbler(struct part part) {
    record(noise() % 2 ? 10 : 10000);
    find_pool();
    for (int round = 0, rounds = 1 + noise() % 8; round < rounds; round++) {
        for (int times = 1 << noise() % 6; times > 0; times--) scribble(part);
        record(noise() % 2000);
        sleep_ms(noise() % 80);
    }
    /* One that spoilt the flag that holds its exit would wait five seconds in `exit`. */
    part.start == 0 ? _exit(0) : exit(0);
}

/* SEED CHILDREN PART...: each child spoils one part, while one more records in peace. The
 * others do not inherit its name, so no stray write can add to its visits. */
static void scribbles(void) {
    struct part parts[32];
    int count = 0, running = 0, status;
    for (char **text = arguments + 4; *text; text++, count++) {
        struct part *it = &parts[count];
        CHECK(sscanf(*text, "%zu,%zu,%zu,%zu", &it->start, &it->bytes, &it->count, &it->stride) == 4);
    }
    int beat[2];
    CHECK(pipe(beat) == 0);
    if (fork() == 0) {
        close(beat[1]);
        for (char byte; read(beat[0], &byte, 1) == 1;) visit("sound", 100);
        exit(0);
    }
    for (long child = 0; child < atol(arguments[3]); child++) {
        seed = atol(arguments[2]) << 32 | child;
        if (fork() == 0) be_scribbler(parts[child % count]);
        CHECK(write(beat[1], "", 1) == 1);
        if (++running == 24) CHECK(wait(&status) > 0 && status == 0 && running--);
    }
    close(beat[1]);
    for (running++; running > 0; running--) CHECK(wait(&status) > 0 && status == 0);
    say("finished");
    await_test();
}

/* OFFSET VALUE: stores one 32-bit number once the pool has been read, and records on. */
static void stores(void) {
    visit("before", 10);
    find_pool();
    say("ready");
    await_test();
    *(volatile uint32_t *)(pool + atol(arguments[2])) = atol(arguments[3]);
    say("stored");
    await_test();
    visit("after", 700000); /* More than its pool holds. */
}

MAIN(SCENARIO(scribbles), SCENARIO(stores))
