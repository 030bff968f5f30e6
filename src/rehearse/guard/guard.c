#include "rehearse/guard/guard.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "rehearse/guard/confine.h"
#include "wire/rehearsal_cues.h"
#include "wire/shadow_files.h"
#include "wire/tpu_protocol.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHADOW_LIBRARY "lib/slicerun/libslicerun_shadow.so"

#define UNCONFINED                                                                                 \
    "This system offers neither Landlock nor a mount namespace, so the kernel does not protect "   \
    "your files: a program that writes without the C library could change them."

/* What each tracker takes for "record nothing". NULL removes a variable. */
static const struct env_var TRACKERS_OFF[] = {
    {"WANDB_MODE", "disabled"},
    {"WANDB_ERROR_REPORTING", "false"},
    {"COMET_START_ONLINE", "0"},
    {"COMET_MODE", "OFFLINE"},
    {"NEPTUNE_MODE", "debug"},
    {"CLEARML_OFFLINE_MODE", "1"},
    {"SWANLAB_MODE", "disabled"},
    {"MLFLOW_TRACKING_URI", NULL},
    {"MLFLOW_RUN_ID", NULL},
    {"MLFLOW_EXPERIMENT_ID", NULL},
    {"MLFLOW_DISABLE_TELEMETRY", "true"},
    {"TRACKIO_SPACE_ID", NULL},
    {"TRACKIO_DATASET_ID", NULL},
    {"TRACKIO_SERVER_URL", NULL},
    {"TRACKIO_WEBHOOK_URL", NULL},
};

struct strings guard_wrapper(struct arena *arena, const struct install *install)
{
    struct strings words = {0};
    strings_extend(arena, &words, STRINGS(install->executable, "guard"));
    return words;
}

/* One that holds the job's own folder would leave its outputs unguarded. */
static void add_open_path(struct arena *arena, struct strings *paths, const char *path)
{
    char real[PATH_MAX];
    char here[PATH_MAX];
    if (!path || !realpath(path, real) || !getcwd(here, sizeof here) || strchr(real, '\n'))
        return;
    const char *rest = text_after(here, real);
    if (!text_equal(real, "/") && !(rest && (!*rest || *rest == '/')))
        strings_push(arena, paths, arena_strdup(arena, real));
}

static const char *cache_path(struct arena *arena, struct env env, const char *variable,
                              const char *parent, const char *name)
{
    const char *path = env_get(env, variable);
    if (!path && parent)
        path = arena_printf(arena, "%s/%s", parent, name);
    const char *home = env_get(env, "HOME");
    if (path && home && text_after(path, "~/"))
        return arena_printf(arena, "%s%s", home, path + 1);
    return path && *path != '~' ? path : NULL;
}

/* Only those that hold nothing but downloads. What `datasets` computes might hold stand-ins. */
static void add_caches(struct arena *arena, struct env env, struct strings *paths)
{
    const char *home = env_hf_home(arena, env);
    const char *hub = env_get(env, "HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE";
    const char *datasets = cache_path(arena, env, "HF_DATASETS_CACHE", home, "datasets");
    const char *hugging_face[] = {
        cache_path(arena, env, hub, home, "hub"),
        cache_path(arena, env, "HF_XET_CACHE", home, "xet"),
        cache_path(arena, env, "HF_DATASETS_DOWNLOADED_DATASETS_PATH", datasets, "downloads"),
    };
    struct error ignored; /* its downloads then go to scratch */
    for (size_t i = 0; i < COUNT_OF(hugging_face); i++) {
        if (hugging_face[i] && folder_create(hugging_face[i], &ignored) == 0)
            add_open_path(arena, paths, hugging_face[i]);
    }
    const char *caches = env_xdg_path(arena, env, "XDG_CACHE_HOME", ".cache", "");
    const char *torch = cache_path(arena, env, "TORCH_HOME", caches, "torch");
    add_open_path(arena, paths, torch ? arena_printf(arena, "%s/hub", torch) : NULL);
    add_open_path(arena, paths, cache_path(arena, env, "KAGGLEHUB_CACHE", caches, "kagglehub"));
}

/* An attempt with other processes may have been there before. */
static const char *create_folder(struct arena *arena, const char *parent, struct error *err)
{
    char real[PATH_MAX];
    if (!realpath(parent, real)) {
        error_errno(err, "cannot find the rehearsal's folder %s", parent);
        return NULL;
    }
    const char *folder = arena_printf(arena, "%s/" GUARD_FOLDER, real);
    folder_remove(folder);
    if (folder_create(folder, err) < 0 ||
        file_write(arena_printf(arena, "%s/" GUARD_JOURNAL, folder), "", 0, err) < 0)
        return NULL;
    if (symlink(PLACEHOLDER, arena_printf(arena, "%s/" GUARD_SHADOW, folder)) == 0)
        return folder;
    error_errno(err, "cannot create a link in %s", folder);
    return NULL;
}

/* Through a link, since LD_PRELOAD cannot hold a space or a colon. */
static int preload_shadow(struct arena *arena, const char *host, struct env *env, struct error *err)
{
    struct install install;
    if (install_find(arena, &install, err) < 0)
        return -1;
    const char *library = arena_printf(arena, "%s/" SHADOW_LIBRARY, install.prefix);
    const char *link = arena_printf(arena, "%s/shadow.so", host);
    if (install_check_file(library, err) < 0)
        return -1;
    if (symlink(library, link) < 0 && !file_is_regular(link))
        return error_errno(err, "cannot create %s", link);
    const char *others = env_get(*env, "LD_PRELOAD");
    env_set(arena, env, "LD_PRELOAD", arena_printf(arena, "%s:%s", link, others ? others : ""));
    return 0;
}

int guard_main(struct arena *arena, struct strings command, struct env env, struct error *err)
{
    const char *rehearsal = env_get(env, REHEARSAL_VARIABLE);
    const char *host = env_get(env, VIRTUAL_HOST_VARIABLE);
    if (!rehearsal || !host || command.count == 0)
        return error_usage(err, "this command is for slicerun's own use");
    const char *folder = create_folder(arena, rehearsal, err);
    const char *temporary = arena_printf(arena, "%s/tmp", host); /* short enough for sockets */
    if (!folder || folder_create(temporary, err) < 0 || preload_shadow(arena, host, &env, err) < 0)
        return -1;

    const char *events = arena_printf(arena, "%s/" REHEARSAL_EVENTS, rehearsal);
    UNUSED SCOPED_FD created = open(events, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct strings open_paths = {0};
    strings_push(arena, &open_paths, folder);
    add_open_path(arena, &open_paths, events);
    add_open_path(arena, &open_paths, host);
    add_caches(arena, env, &open_paths);
    if (confine_by_landlock(open_paths) < 0 && confine_by_mounts(open_paths) < 0) {
        say("warning: %s", UNCONFINED);
        const char *notes = arena_printf(arena, "%s/" GUARD_NOTES, folder);
        if (file_write(notes, UNCONFINED "\n", strlen(UNCONFINED "\n"), err) < 0)
            return -1;
    }

    env_set(arena, &env, GUARD_VARIABLE, folder);
    env_set(arena, &env, GUARD_OPEN_VARIABLE, strings_join(arena, open_paths, "\n"));
    env_set(arena, &env, "TMPDIR", temporary);
    env_set(arena, &env, "PYTHONDONTWRITEBYTECODE", "1");
    for (size_t i = 0; i < COUNT_OF(TRACKERS_OFF); i++)
        env_set(arena, &env, TRACKERS_OFF[i].name, TRACKERS_OFF[i].value);
    signal(SIGPIPE, SIG_DFL); /* slicerun ignores these two */
    signal(SIGXFSZ, SIG_DFL);
    execvpe(command.items[0], (char *const *)command.items,
            (char *const *)env_to_strings(arena, env).items);
    return error_errno(err, "cannot run %s", command.items[0]);
}
