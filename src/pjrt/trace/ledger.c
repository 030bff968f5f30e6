#include "pjrt/trace/ledger.h"

#include "base/file.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace_memory *memory;
static struct trace_slot *slot;
static struct trace_slot unread_slot;

static struct trace_memory *map_memory(const char *path)
{
    SCOPED_FD fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    uint64_t magic;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size != sizeof *memory ||
        pread(fd, &magic, sizeof magic, 0) != sizeof magic || magic != TRACE_MEMORY_MAGIC)
        return NULL;
    void *mapped = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    madvise(mapped, sizeof *memory, MADV_DONTDUMP); /* a core dump would fill in every page */
    return mapped;
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void in_child(void)
{
    slot = NULL;
    ledger_unlock();
}

/* Not as the plugin is loaded: TorchTPU does that on import, before a host's tasks are forked. */
static void open_ledger(void)
{
    const char *path = getenv(TRACE_MEMORY_VARIABLE);
    memory = path ? map_memory(path) : NULL;
    pthread_atfork(before_fork, ledger_unlock, in_child);
}

struct trace_slot *ledger_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_ledger);
    pthread_mutex_lock(&lock);
    if (!slot) {
        uint64_t index = memory ? memory->claimed++ : TRACE_MAX_PROCESSES;
        slot = index < TRACE_MAX_PROCESSES ? &memory->slots[index] : &unread_slot;
        slot->counts.pid = (uint64_t)getpid();
    }
    return slot;
}

void ledger_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void ledger_add_span(struct trace_span span)
{
    if (!memory || !memory->wants_spans)
        return;
    uint64_t written = atomic_load_explicit(&slot->spans_written, memory_order_relaxed);
    slot->ring[written % TRACE_RING_SIZE] = span;
    atomic_store_explicit(&slot->spans_written, written + 1, memory_order_release);
}

static uint64_t *threads_at(struct trace_counts *counts, enum trace_kind kind)
{
    return kind == TRACE_OPEN      ? &counts->opening
           : kind == TRACE_COMPILE ? &counts->compiling
                                   : &counts->waiting;
}

void ledger_enter(enum trace_kind kind)
{
    if ((*threads_at(&ledger_lock()->counts, kind))++ == 0)
        slot->since_ns[kind] = trace_now_ns();
    ledger_unlock();
}

void ledger_leave(enum trace_kind kind)
{
    struct trace_counts *counts = &ledger_lock()->counts;
    uint64_t *threads = threads_at(counts, kind);
    bool is_last = *threads == 1;
    if (*threads > 0) /* a child may leave what its parent entered */
        --*threads;
    if (is_last) {
        struct trace_span span = {slot->since_ns[kind], trace_now_ns(), .kind = (uint16_t)kind};
        slot->since_ns[kind] = 0;
        if (kind != TRACE_OPEN)
            *(kind == TRACE_WAIT ? &counts->wait_ns : &counts->compile_ns) +=
                span.end_ns - span.begin_ns;
        ledger_add_span(span);
    }
    ledger_unlock();
}
