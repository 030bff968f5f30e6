#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/config_wizard.h"
#include "config/rewrite.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds_anything(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && (info.st_size > 0 || !S_ISREG(info.st_mode));
}

/* It is as private as the file was, and replaces no earlier copy. */
static int keep_copy(struct arena *arena, const struct config *old, struct error *err)
{
    const char *path = arena_printf(arena, "%s.bak", old->path);
    for (int i = 2; access(path, F_OK) == 0; i++)
        path = arena_printf(arena, "%s.bak%d", old->path, i);
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    int result = file_replace(path, old->text, old->size, err);
    umask(mask);
    if (result == 0)
        say("not every comment could be kept, so the old file is copied to %s", path);
    return result;
}

static int save(struct arena *arena, const struct config *old, const struct node *edited,
                struct error *err)
{
    SCOPED_BUF text = {0};
    bool keeps_comments = rewrite_render(old, edited, &text);
    if (text.failed)
        return error_set(err, "out of memory");
    if (text.size == old->size && memcmp(text.data, old->text, text.size) == 0) {
        say("%s is up to date", old->path);
        return 0;
    }
    struct config check;
    if (config_parse(arena, old->path, text.data, text.size, &check, err) < 0)
        return error_context(err, "nothing was written, since the result could not be read");
    if (folder_create(dirname(arena_strdup(arena, old->path)), err) < 0 ||
        (!keeps_comments && keep_copy(arena, old, err) < 0) ||
        file_replace(old->path, text.data, text.size, err) < 0)
        return -1;

    struct strings changes = rewrite_changes(arena, &old->root, edited);
    for (size_t i = 0; old->text && i < changes.count; i++)
        say("%s", changes.items[i]);
    say("saved %s%s", old->path,
        changes.count ? "" : ", with the same values in a form that Accelerate reads");
    return 0;
}

static int load(const struct invocation *call, const char *path, struct config *config,
                struct error *err)
{
    if (config_load(call->arena, path, call->env, config, err) < 0)
        return -1;
    for (size_t i = 0; i < config->warnings.count; i++)
        say("warning: %s", config->warnings.items[i]);
    return 0;
}

static int update(const struct invocation *call, const char *path, struct error *err)
{
    if (call->options.job.mixed_precision) {
        error_usage(err, "`config update` changes no setting, so it takes no --mixed_precision");
        return error_hint(err, "use `slicerun config --mixed_precision %s`",
                          call->options.job.mixed_precision);
    }
    struct config old;
    if (load(call, path, &old, err) < 0)
        return -1;
    if (old.distributed_type == DISTRIBUTED_UNSET) {
        error_usage(err, "%s has no distributed_type, which Accelerate requires", path);
        return error_hint(err,
                          "add a line such as `distributed_type: XLA`, or run `slicerun config`");
    }
    struct node edited = config_modernize(call->arena, &old);
    return save(call->arena, &old, &edited, err);
}

static int create(const struct invocation *call, const char *path, bool asks, struct error *err)
{
    struct config old = config_defaults();
    old.path = path;
    if (holds_anything(path) && !asks && !file_is_folder(path)) {
        say("%s exists, and is left as it is; `slicerun config` changes it", path);
        return 0;
    }
    if (holds_anything(path) && load(call, path, &old, err) < 0)
        return error_hint(err, "%s\n  the file is left as it is; to start afresh, move it away",
                          arena_strdup(call->arena, err->hint));
    struct node edited = config_modernize(call->arena, &old);
    if (wizard_run(call, &old, asks, &edited, err) < 0)
        return -1;
    return save(call->arena, &old, &edited, err);
}

static int refuse_operands(struct strings operands, struct error *err)
{
    struct suggestion suggestion = {.typed = operands.items[0]};
    suggestion_offer(&suggestion, "default");
    suggestion_offer(&suggestion, "update");
    error_usage(err, "config takes `default`, `update` or nothing, not '%s'",
                operands.items[operands.count - 1]);
    if (suggestion.best && operands.count == 1)
        return error_hint(err, "did you mean '%s'?", suggestion.best);
    return error_hint(err, "name a file with --config_file");
}

static int configure(const struct invocation *call, struct error *err)
{
    struct strings operands = call->options.operands;
    const char *action = operands.count > 0 ? operands.items[0] : NULL;
    if (operands.count > 1 || (action && !strings_contain(STRINGS("default", "update"), action)))
        return refuse_operands(operands, err);
    const char *path = call->options.config_file;
    if (!path)
        path = config_default_path(call->arena, call->env);
    if (text_is_empty(path)) {
        error_usage(err, "nothing says where the config belongs");
        return error_hint(err, "name a file with --config_file, or set HOME or HF_HOME");
    }
    return text_equal(action, "update") ? update(call, path, err)
                                        : create(call, path, !action, err);
}

const struct command CONFIG_COMMAND = {
    .name = "config",
    .bit = FOR_CONFIG,
    .operands = "[default|update]",
    .summary = "Write Accelerate's config from a few questions or none, or update an old one.",
    .run = configure,
};
