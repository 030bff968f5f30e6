#include "job/replan.h"

#include "job/request.h"
#include "plan/surprise.h"

struct replanner {
    struct job_replanner interface;
    const struct run *run;
    struct request request;
};

static int replan(void *context, const struct job_surprise *seen, struct plan *plan,
                  struct error *err)
{
    struct replanner *replanner = context;
    surprise_revise(seen->what, seen->where, &replanner->request);
    return request_plan(replanner->run, &replanner->request, plan, err);
}

const struct job_replanner *replanner_create(const struct run *run, const struct request *request)
{
    struct replanner *replanner = arena_array(run->call->arena, 1, sizeof *replanner);
    *replanner = (struct replanner){{replanner, replan}, run, *request};
    return &replanner->interface;
}
