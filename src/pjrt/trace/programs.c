/* Follows compiles, and remembers each program for as long as it is loaded. */
#include "pjrt/trace/hooks.h"

#include "base/hash.h"
#include "pjrt/shim/shim.h"
#include "pjrt/trace/ledger.h"

#include <stdlib.h>

static struct program *buckets[1024];
static uint64_t last_number;

static struct program **find_link(const PJRT_LoadedExecutable *executable)
{
    uintptr_t key = (uintptr_t)executable;
    struct program **link = &buckets[hash_bytes(HASH_START, &key, sizeof key) % COUNT_OF(buckets)];
    while (*link && (*link)->executable != executable)
        link = &(*link)->next;
    return link;
}

struct program *programs_find(const PJRT_LoadedExecutable *executable)
{
    struct program **link = find_link(executable);
    if (*link)
        return *link;
    *link = malloc(sizeof **link);
    if (*link)
        **link = (struct program){.executable = executable, .number = ++last_number};
    return *link;
}

static void add(const PJRT_LoadedExecutable *executable, size_t size, bool is_from_cache)
{
    struct trace_counts *counts = &ledger_lock()->counts;
    ++*(is_from_cache ? &counts->cache_loads : &counts->compiles);
    struct program *program = programs_find(executable);
    if (program) {
        program->size = size;
        program->is_from_cache = is_from_cache;
    }
    ledger_unlock();
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args)
{
    ledger_enter(TRACE_COMPILE);
    PJRT_Error *error = inner->PJRT_Client_Compile(args);
    if (!error)
        add(args->executable, args->program->code_size, false);
    ledger_leave(TRACE_COMPILE);
    return error;
}

static PJRT_Error *compile_without_loading(struct PJRT_Compile_Args *args)
{
    ledger_enter(TRACE_COMPILE);
    PJRT_Error *error = inner->PJRT_Compile(args);
    ledger_lock()->counts.compiles += !error;
    ledger_unlock();
    ledger_leave(TRACE_COMPILE);
    return error;
}

static PJRT_Error *load_from_cache(PJRT_Executable_DeserializeAndLoad_Args *args)
{
    ledger_enter(TRACE_COMPILE);
    PJRT_Error *error = inner->PJRT_Executable_DeserializeAndLoad(args);
    if (!error)
        add(args->loaded_executable, args->serialized_executable_size, true);
    ledger_leave(TRACE_COMPILE);
    return error;
}

/* Forgets it first: afterwards another thread's program may be given the same address. */
static PJRT_Error *destroy(PJRT_LoadedExecutable_Destroy_Args *args)
{
    ledger_lock();
    struct program **link = find_link(args->executable);
    struct program *program = *link;
    if (program)
        *link = program->next;
    ledger_unlock();
    free(program);
    return inner->PJRT_LoadedExecutable_Destroy(args);
}

void programs_intercept(PJRT_Api *api)
{
    INTERCEPT(api, Client_Compile, compile);
    INTERCEPT(api, Compile, compile_without_loading);
    INTERCEPT(api, Executable_DeserializeAndLoad, load_from_cache);
    INTERCEPT(api, LoadedExecutable_Destroy, destroy);
}
