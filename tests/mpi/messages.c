/* Point-to-point scenarios. Each region's counts and bytes are in messages.rs. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "scenario.h"

static void ring(int count, int tag, MPI_Comm comm) {
    int own, ranks;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &ranks);
    MPI_Sendrecv(out, count, MPI_INT, (own + 1) % ranks, tag, in, 4096, MPI_INT, MPI_ANY_SOURCE, tag,
                 comm, MPI_STATUS_IGNORE);
}

static void blocking(void) {
    MPI_Status status;
    MPI_Datatype strided;
    MPI_Type_vector(5, 2, 3, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    if (rank == 0) {
        MPI_Send(out, 100, MPI_INT, 1, 7, WORLD);
        MPI_Ssend(out, 3, strided, 2, 8, WORLD);
        MPI_Send(NULL, 0, MPI_INT, 2, 9, WORLD);
    } else if (rank == 1) {
        MPI_Recv(in, 4096, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 7 && in[99] == 0 && in[100] == -1);
    } else {
        MPI_Probe(0, 8, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in, 30, MPI_INT, 0, 8, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in, 30, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&strided);
    MPI_Send(out, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 100, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Sendrecv_replace(in, 2, MPI_INT, next, 1, previous, 1, WORLD, MPI_STATUS_IGNORE);
}

/* Each way to end requests, on more of them than fit the adapter's stack. */
static void waits(void) {
    enum { EACH = 20, ALL = 2 * EACH + 1 };
    MPI_Request requests[ALL];
    MPI_Status statuses[ALL];
    int indices[ALL], flag, index;
    for (int way = 0; way < 8; way++) {
        for (int i = 0; i < EACH; i++) {
            MPI_Irecv(in + 8 * i, 8, MPI_INT, i % 2 ? previous : MPI_ANY_SOURCE, 100 * way + i, WORLD,
                      &requests[i]);
            MPI_Isend(out, 4, MPI_INT, next, 100 * way + i, WORLD, &requests[EACH + i]);
        }
        requests[ALL - 1] = MPI_REQUEST_NULL;
        if (way == 0) MPI_Waitall(ALL, requests, MPI_STATUSES_IGNORE);
        for (flag = 0; way == 1 && !flag;) MPI_Testall(ALL, requests, &flag, statuses);
        for (index = 0; way == 2 && index != MPI_UNDEFINED;)
            MPI_Waitany(ALL, requests, &index, MPI_STATUS_IGNORE);
        for (flag = 0; way == 3 && !(flag && index == MPI_UNDEFINED);)
            MPI_Testany(ALL, requests, &index, &flag, statuses);
        for (index = 0; way == 4 && index != MPI_UNDEFINED;)
            MPI_Waitsome(ALL, requests, &index, indices, MPI_STATUSES_IGNORE);
        for (index = 0; way == 5 && index != MPI_UNDEFINED;)
            MPI_Testsome(ALL, requests, &index, indices, statuses);
        for (int i = ALL - 1; way == 6 && i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        for (int i = 0; way == 7 && i < ALL; i += flag) MPI_Test(&requests[i], &flag, statuses);
    }
}

static void persistent(void) {
    MPI_Request requests[2];
    MPI_Recv_init(in, 64, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[0]);
    MPI_Send_init(out, 16, MPI_INT, next, 2, WORLD, &requests[1]);
    for (int step = 0; step < 5; step++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* at rest */
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void matched(void) {
    MPI_Request sends[2], request;
    MPI_Message message;
    MPI_Isend(out, 5, MPI_INT, next, 3, WORLD, &sends[0]);
    MPI_Isend(out, 6, MPI_INT, next, 4, WORLD, &sends[1]);
    MPI_Mprobe(MPI_ANY_SOURCE, 3, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 5, MPI_INT, &message, MPI_STATUS_IGNORE);
    for (int flag = 0; !flag;) MPI_Improbe(previous, 4, WORLD, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 6, MPI_INT, &message, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

static void cancelled(void) {
    MPI_Request request;
    MPI_Irecv(in, 64, MPI_INT, previous, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Isend(out, 1, MPI_INT, next, 5, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, 1, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
}

/* Ranks run backwards in it, and it is freed while a receive from any source is pending. */
static void reversed(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    if (rank == 2) MPI_Irecv(in, 64, MPI_INT, MPI_ANY_SOURCE, 6, comm, &request);
    if (rank == 0) MPI_Send(out, 9, MPI_INT, 0, 6, comm);
    MPI_Comm_free(&comm);
    if (rank == 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void errors(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, comm) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, MPI_INT, size, 0, comm) != MPI_SUCCESS);
    if (rank == 0) MPI_Send(out, 2, MPI_INT, 1, 0, comm);
    if (rank == 1) CHECK(MPI_Recv(in, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    ring(11, 10, WORLD);
    return MPI_SUCCESS;
}

static void all(void) {
    const struct scenario parts[] = {
        SCENARIO(blocking),  SCENARIO(waits),    SCENARIO(persistent), SCENARIO(matched),
        SCENARIO(cancelled), SCENARIO(reversed), SCENARIO(errors),
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        ergscope_begin(parts[i].name);
        parts[i].run();
        ergscope_end(parts[i].name);
    }
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

#if MPI_VERSION >= 4
static void newer(void) {
    MPI_Request requests[2];
    ergscope_begin("large");
    MPI_Sendrecv_c(out, 3, MPI_INT, next, 0, in, 9, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    ergscope_end("large");
    ergscope_begin("both");
    MPI_Isendrecv(out, 5, MPI_INT, next, 1, in, 5, MPI_INT, previous, 1, WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    ergscope_end("both");
    ergscope_begin("partitioned");
    MPI_Precv_init(in, 2, 16, MPI_INT, previous, 2, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 4, 8, MPI_INT, next, 2, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 3, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    ergscope_end("partitioned");
    MPI_Allreduce_init(out, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    ergscope_begin("again");
    for (int step = 0; step < 3; step++) MPI_Start(requests), MPI_Wait(requests, MPI_STATUS_IGNORE);
    ergscope_end("again");
    MPI_Request_free(requests);
}

static int session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    ring(4, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}

static int session_then_init(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Init(NULL, NULL);
    ring(4, 0, WORLD);
    MPI_Finalize();
    return MPI_Session_finalize(&session);
}
#endif

static void *converse(void *argument) {
    MPI_Comm comm = *(MPI_Comm *)argument, copy;
    MPI_Request requests[2];
    int buffer[8];
    MPI_Comm_dup(comm, &copy);
    for (int step = 0; step < 25; step++) {
        MPI_Irecv(buffer, 8, MPI_INT, MPI_ANY_SOURCE, step, copy, &requests[0]);
        MPI_Isend(out, 2, MPI_INT, next, step, copy, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    /* With itself it waits for nobody, so handles are freed and given out again at full speed. */
    for (int step = 0; step < 2000; step++) {
        MPI_Irecv(buffer, 8, MPI_INT, rank, step, comm, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, rank, step, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Comm_free(&copy);
    return NULL;
}

static void threads(void) {
    pthread_t ids[3];
    MPI_Comm comms[3];
    for (int i = 0; i < 3; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 3; i++) pthread_create(&ids[i], NULL, converse, &comms[i]);
    for (int i = 0; i < 3; i++) pthread_join(ids[i], NULL);
}

static MPI_Datatype doomed;

static void *free_doomed(void *nothing) {
    MPI_Datatype other;
    MPI_Recv(NULL, 0, MPI_INT, 1, 3, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&doomed);
    /* It is likely to get the same handle. */
    MPI_Type_contiguous(5, MPI_INT, &other);
    MPI_Send(out, 0, MPI_INT, 1, 4, WORLD);
    return nothing;
}

static int errors_handled;
static void count_error(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code, errors_handled++; }

static void threads_free_null(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler), MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Type_free(&(MPI_Datatype){MPI_DATATYPE_NULL});
    CHECK(errors_handled == 1);
}

/* On rank 0, one thread frees the datatype of a call in which another is blocked. Rank 1 keeps
 * them in order, because MPICH can hang on messages between a rank's own threads. */
static void threads_free(void) {
    if (rank == 1) {
        MPI_Recv(in, 4096, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(out, 0, MPI_INT, 0, 3, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, 4, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(out, 0, MPI_INT, 0, 2, WORLD);
        return;
    }
    pthread_t id;
    MPI_Type_contiguous(3, MPI_INT, &doomed);
    MPI_Type_commit(&doomed);
    MPI_Datatype used = doomed;
    pthread_create(&id, NULL, free_doomed, NULL);
    MPI_Sendrecv(out, 2, used, 1, 1, NULL, 0, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
    pthread_join(id, NULL);
}

static void paused(void) {
    ring(1, 0, WORLD);
    ergscope_pause();
    for (int step = 0; step < 3; step++) ring(100, 0, WORLD);
    ergscope_resume();
    ring(2, 0, WORLD);
}

/* Every rank has sent its message before rank 1 meets the fault. */
static void until_fault(void) {
    ring(1, 0, WORLD);
    MPI_Barrier(WORLD);
    if (rank != 1) MPI_Barrier(WORLD);
}

static void aborts(void) { until_fault(), MPI_Abort(WORLD, 7); }
static void dies(void) { until_fault(), raise(SIGKILL); }
static void exits(void) { until_fault(), exit(0); }
static void once(void) { ring(1, 0, WORLD); }

int main(int argc, char **argv) {
#if MPI_VERSION >= 4
    if (strcmp(argv[1], "session") == 0) return session();
    if (strcmp(argv[1], "session_then_init") == 0) return session_then_init();
#else
    if (strcmp(argv[1], "session") == 0 || strcmp(argv[1], "newer") == 0) return puts("too old") < 0;
#endif
    const struct scenario scenarios[] = {
#if MPI_VERSION >= 4
        SCENARIO(newer),
#endif
        SCENARIO(all),  SCENARIO(threads), SCENARIO(paused), SCENARIO(aborts),
        SCENARIO(dies), SCENARIO(exits),   SCENARIO(once),   SCENARIO(threads_free), SCENARIO(threads_free_null),
    };
    return run_scenario(scenarios, argc, argv);
}
