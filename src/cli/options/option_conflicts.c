#include "cli/options/options.h"

#include "base/text.h"
#include "hosts/source.h"

enum { PLACE = 1, TYPE = 2, TPU = 4, CPU = 8 };

struct flag {
    const char *name;
    bool is_given;
    unsigned is;
    unsigned excludes; /* among the flags before it */
};

static int check_against(const struct flag *earlier, size_t count, struct flag flag,
                         struct error *err)
{
    for (size_t i = 0; i < count && flag.is_given; i++) {
        if (!(earlier[i].is & flag.excludes))
            continue;
        error_usage(err, "%s and %s exclude each other", earlier[i].name, flag.name);
        if (text_equal(flag.name, "--use_fsdp") && earlier[i].is != CPU)
            error_hint(err, "--use_fsdp is for GPUs; on a TPU, use --shard fsdp");
        return -1;
    }
    return 0;
}

static int check_virtual_flags(const struct job_spec *job, struct error *err)
{
    if (job->injections.count > 0 && !job->virtual_type)
        return error_usage(err, "--inject needs --virtual TYPE: it never harms a real host");
    if (job->slices > 0 && !job->virtual_type && !job->is_rehearsal) {
        error_usage(err, "--slices needs --virtual TYPE");
        return error_hint(err, "for real slices, give --tpu_name each of their names");
    }
    if (job->slices > 1 && job->probe)
        return error_usage(err, "--probe looks at one slice, so it excludes --slices");
    if (job_has_own_disks(job) && !job->virtual_type)
        return error_usage(err, "--virtual-disks needs --virtual TYPE");
    if (job_has_own_disks(job) && job->workdir) {
        error_usage(err, "--virtual-disks own and --workdir exclude each other");
        return error_hint(err, "run this in the folder that each host should have a copy of");
    }
    if (job->virtual_hbm && !job->virtual_type)
        return error_usage(err, "--virtual-hbm needs --virtual TYPE");
    return 0;
}

int options_check_exclusive(const struct options *options, struct error *err)
{
    const struct job_spec *job = &options->job;
    const struct flag devices[] = {
        {"--accelerator-type", job->accelerator_type, TPU, TYPE},
        {"--tpu", options->tpu, TPU, 0},
        {"--cpu", options->cpu, CPU, TPU},
        {"--multi_gpu", options->multi_gpu, 0, TYPE | TPU | CPU},
        {"--use_fsdp", options->use_fsdp, 0, TYPE | TPU | CPU},
    };
    struct flag given[1 + COUNT_OF(devices)];
    size_t count = 0;
    for (const struct host_source *const *row = HOST_SOURCES; (*row)->flag; row++) {
        struct flag place = {
            (*row)->flag, (*row)->is_named(job),
            PLACE | ((*row)->names_type ? TYPE : 0U) | ((*row)->is_virtual ? TPU : 0U), PLACE};
        if (check_against(given, count, place, err) < 0)
            return -1;
        if (place.is_given)
            given[count++] = place;
    }
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        if (check_against(given, count, devices[i], err) < 0)
            return -1;
        if (devices[i].is_given)
            given[count++] = devices[i];
    }
    return check_virtual_flags(job, err);
}
