// Writes a trace as Score-P would, with the OTF2 library: make FOLDER EVENTS FUNCTIONS_A_STEP
//
// 16 ranks on 2 hosts, with region tables and clock offsets. Each step calls so many functions,
// exchanges a halo and reduces. With 0, it only calls functions.
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 16, HOSTS = 2, FUNCTIONS = 200 };
enum { MAIN = FUNCTIONS, IRECV, ISEND, WAITALL, ALLREDUCE, REGIONS };
static const char *const NAMES[] = {"main", "MPI_Irecv", "MPI_Isend", "MPI_Waitall",
                                    "MPI_Allreduce"};
static const uint64_t START = 7000000000000000;

static OTF2_EvtWriter *out;
static uint64_t now;

static uint64_t later(void) { return now += 50 + (uint64_t)(rand() % 400); }
// A rank's ids run backwards.
static uint32_t local(uint32_t region) { return REGIONS - 1 - region; }
static void enter(uint32_t region) { OTF2_EvtWriter_Enter(out, NULL, later(), local(region)); }
static void leave(uint32_t region) { OTF2_EvtWriter_Leave(out, NULL, later(), local(region)); }

static void communicate(uint32_t rank, uint64_t meeting) {
    enter(IRECV);
    OTF2_EvtWriter_MpiIrecvRequest(out, NULL, now, 1);
    leave(IRECV);
    enter(ISEND);
    OTF2_EvtWriter_MpiIsend(out, NULL, now, (rank + 1) % RANKS, 0, 7, 4096, 2);
    leave(ISEND);
    enter(WAITALL);
    now = meeting;
    OTF2_EvtWriter_MpiIrecv(out, NULL, now, (rank + RANKS - 1) % RANKS, 0, 7, 4096, 1);
    OTF2_EvtWriter_MpiIsendComplete(out, NULL, now, 2);
    leave(WAITALL);
    enter(ALLREDUCE);
    OTF2_EvtWriter_MpiCollectiveBegin(out, NULL, now);
    now = meeting + 5000;
    OTF2_EvtWriter_MpiCollectiveEnd(out, NULL, now, OTF2_COLLECTIVE_OP_ALLREDUCE, 0,
                                    OTF2_UNDEFINED_UINT32, 8, 8);
    leave(ALLREDUCE);
}

static uint64_t write_rank(OTF2_Archive *archive, uint32_t rank, long steps, long calls, int mpi) {
    out = OTF2_Archive_GetEvtWriter(archive, rank);
    now = START;
    enter(MAIN);
    for (long step = 0; step < steps; step++) {
        for (long call = 0; call < calls; call += 2) {
            uint32_t outer = (uint32_t)(rand() % 20), inner = 20 + outer * 9 + (uint32_t)(rand() % 9);
            enter(outer);
            enter(inner);
            leave(inner);
            leave(outer);
        }
        if (mpi) communicate(rank, START + (uint64_t)((step + 1) * (900 * calls + 10000)));
    }
    leave(MAIN);
    uint64_t events, table[REGIONS];
    OTF2_EvtWriter_GetNumberOfEvents(out, &events);
    OTF2_Archive_CloseEvtWriter(archive, out);

    OTF2_DefWriter *own = OTF2_Archive_GetDefWriter(archive, rank);
    for (uint32_t region = 0; region < REGIONS; region++) table[region] = local(region);
    OTF2_IdMap *map = OTF2_IdMap_CreateFromUint64Array(REGIONS, table, false);
    OTF2_DefWriter_WriteMappingTable(own, OTF2_MAPPING_REGION, map);
    OTF2_IdMap_Free(map);
    OTF2_DefWriter_WriteClockOffset(own, START, 0, 0);
    OTF2_DefWriter_WriteClockOffset(own, now, rank, 0);
    OTF2_Archive_CloseDefWriter(archive, own);
    return events;
}

static void define(OTF2_GlobalDefWriter *to, const uint64_t *events) {
    const uint32_t none = OTF2_UNDEFINED_UINT32;
    OTF2_GlobalDefWriter_WriteClockProperties(to, 2500000000, START, 2 * (now - START),
                                              OTF2_UNDEFINED_TIMESTAMP);
    for (uint32_t id = 0; id < REGIONS; id++) {
        char name[32];
        snprintf(name, sizeof name, "name_%u", id);
        OTF2_GlobalDefWriter_WriteString(to, id, id < MAIN ? name : NAMES[id - MAIN]);
        OTF2_Paradigm paradigm = id > MAIN ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_COMPILER;
        OTF2_GlobalDefWriter_WriteRegion(to, id, id, id, id, OTF2_REGION_ROLE_FUNCTION, paradigm, 0,
                                         none, 0, 0);
    }
    for (uint32_t host = 0; host < HOSTS; host++)
        OTF2_GlobalDefWriter_WriteSystemTreeNode(to, host, host, 0, none);
    uint64_t ranks[RANKS];
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ranks[rank] = rank;
        OTF2_GlobalDefWriter_WriteLocationGroup(to, rank, rank, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                rank * HOSTS / RANKS, none);
        OTF2_GlobalDefWriter_WriteLocation(to, rank, 0, OTF2_LOCATION_TYPE_CPU_THREAD, events[rank],
                                           rank);
    }
    const OTF2_GroupType types[] = {OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_GROUP_TYPE_COMM_GROUP};
    for (uint32_t id = 0; id < 2; id++)
        OTF2_GlobalDefWriter_WriteGroup(to, id, 0, types[id], OTF2_PARADIGM_MPI, 0, RANKS, ranks);
    OTF2_GlobalDefWriter_WriteComm(to, 0, 0, 1, none, 0);
}

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                            bool last) {
    (void)data, (void)type, (void)location, (void)caller, (void)last;
    return OTF2_FLUSH;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    long calls = atol(arguments[3]);
    int mpi = calls > 0;
    calls = mpi ? calls : 1000;
    long steps = atol(arguments[2]) / RANKS / (2 * calls + 14 * mpi) + 1;
    OTF2_Archive *archive = OTF2_Archive_Open(arguments[1], "traces", OTF2_FILEMODE_WRITE, 1 << 20,
                                              1 << 18, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_FlushCallbacks callbacks = {.otf2_pre_flush = flush};
    OTF2_Archive_SetFlushCallbacks(archive, &callbacks, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    uint64_t events[RANKS];
    for (uint32_t rank = 0; rank < RANKS; rank++)
        events[rank] = write_rank(archive, rank, steps, calls, mpi);
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseEvtFiles(archive);
    define(OTF2_Archive_GetGlobalDefWriter(archive), events);
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
