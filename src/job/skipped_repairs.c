#include "job/skipped_repairs.h"

#include "base/text.h"
#include "doctor/checkup/repair_table.h"
#include "job/job_variable.h"

#define VARIABLE "SLICERUN_SKIP_REPAIRS"

int skipped_repairs_read(const struct run *run, struct request *request, struct error *err)
{
    const struct invocation *call = run->call;
    struct arena *arena = call->arena;
    struct strings flags = call->options.skipped_repairs;
    /* Accelerate refuses a config with a key of ours, so there the variable goes in tpu_env. */
    const char *list = flags.count ? strings_join(arena, flags, ",") : job_variable(run, VARIABLE);
    if (!list || (!flags.count && !*list))
        return 0;
    struct repair_table table;
    if (repair_table_read(arena, &call->install, &table, err) < 0)
        return -1;
    if (repair_table_select(arena, table, list, &request->skipped_repairs, err) < 0)
        return error_context(err, "%s", flags.count ? "--skip-repairs" : VARIABLE);
    struct env extra = {0};
    env_apply(arena, &extra, request->extra);
    env_set(arena, &extra, VARIABLE, strings_join(arena, request->skipped_repairs, ","));
    request->extra = extra;
    return 0;
}
