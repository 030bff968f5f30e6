#include "cli/options/options.h"

#include "base/text.h"

int options_check_exclusive(const struct options *options, struct error *err)
{
    enum { PLACE = 1, TYPE = 2, TPU = 4, CPU = 8 };
    const struct {
        const char *name;
        bool is_given;
        unsigned is;
        unsigned excludes; /* among the rows above it */
    } flags[] = {
        {"--virtual", options->virtual_type, PLACE | TYPE | TPU, 0},
        {"--tpu_name", options->tpu_names.count, PLACE | TYPE, PLACE},
        {"--hosts", options->hosts.count, PLACE, PLACE},
        {"--hostfile", options->hostfile, PLACE, PLACE},
        {"--accelerator-type", options->accelerator_type, TPU, TYPE},
        {"--tpu", options->tpu, TPU, 0},
        {"--cpu", options->cpu, CPU, TPU},
        {"--multi_gpu", options->multi_gpu, 0, TYPE | TPU | CPU},
        {"--use_fsdp", options->use_fsdp, 0, TYPE | TPU | CPU},
    };
    for (size_t a = 0; a < COUNT_OF(flags); a++) {
        for (size_t b = a + 1; b < COUNT_OF(flags); b++) {
            if (!flags[a].is_given || !flags[b].is_given || !(flags[a].is & flags[b].excludes))
                continue;
            error_usage(err, "%s and %s exclude each other", flags[a].name, flags[b].name);
            if (text_equal(flags[b].name, "--use_fsdp") && flags[a].is != CPU)
                error_hint(err, "--use_fsdp is for GPUs; on a TPU, use --shard fsdp");
            return -1;
        }
    }
    if (options->injections.count > 0 && !options->virtual_type)
        return error_usage(err, "--inject needs --virtual TYPE: it never harms a real host");
    if (options->virtual_hbm && !options->virtual_type)
        return error_usage(err, "--virtual-hbm needs --virtual TYPE");
    return 0;
}
