#include "base/file.h"
#include "base/text.h"
#include "job/job.h"

#include <json-c/json.h>

enum { MAX_CONFIG_SIZE = 1 << 20 };

/* Trainer takes the JSON itself, or the name of a file that holds it. */
static bool turns_on_fsdp_v2(const char *config)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (file_is_regular(config) && file_read(config, MAX_CONFIG_SIZE, &text, &ignored) == 0)
        config = buf_text(&text);
    json_object *settings = json_tokener_parse(config);
    bool is_on = json_object_get_boolean(json_object_object_get(settings, "xla_fsdp_v2"));
    json_object_put(settings);
    return is_on;
}

static const char *find_fsdp_v2(const struct request *request)
{
    if (request->traits.uses_fsdp_v2)
        return request->traits.uses_fsdp_v2;
    struct strings words = request->command;
    for (size_t i = 1; i < words.count; i++) {
        const char *rest = text_after(words.items[i], "--fsdp_config");
        rest = rest ? rest : text_after(words.items[i], "--fsdp-config");
        const char *config = !rest ? NULL : *rest == '=' ? rest + 1 : NULL;
        if (text_equal(rest, "") && i + 1 < words.count)
            config = words.items[i + 1];
        if (config && turns_on_fsdp_v2(config))
            return "xla_fsdp_v2 in --fsdp_config";
    }
    return NULL;
}

int obstacles_check(const struct request *request, const struct plan *plan, struct error *err)
{
    if (request->device != DEVICE_TPU || !plan->runs_python || request->spec->no_checks)
        return 0;
    cuda_warn(request, plan);
    /* With SPMD it depends on the release of Transformers, which the task checks. */
    const char *fsdp_v2 = plan->reports_ranks ? find_fsdp_v2(request) : NULL;
    if (!fsdp_v2)
        return 0;
    error_usage(err, "Trainer's own FSDP (%s) needs SPMD, which Trainer never turns on", fsdp_v2);
    return error_hint(err,
                      "leave out Trainer's fsdp and fsdp_config, and launch with --shard fsdp");
}
