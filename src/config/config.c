#include "config/config.h"

#include "base/file.h"
#include "base/text.h"
#include "config/keys.h"
#include "config/tree.h"

#include <string.h>
#include <unistd.h>

enum { MAX_FILE_SIZE = 256 << 10 };

static const char HOW_TO_GET_ONE[] =
    "`slicerun config` writes a config, with lines like `distributed_type: XLA`; slicerun also "
    "runs without one";

struct config config_defaults(void)
{
    return (struct config){.num_processes = CONFIG_UNSET,
                           .num_machines = CONFIG_UNSET,
                           .machine_rank = CONFIG_UNSET,
                           .main_process_port = CONFIG_UNSET};
}

const char *config_default_path(struct arena *arena, struct env env)
{
    const char *folder = env_hf_home(arena, env);
    /* Accelerate expands the tilde itself, so it works where no shell has seen the variable. */
    const char *home = "";
    if (text_equal(folder, "~") || text_after(folder, "~/")) {
        home = env_get(env, "HOME");
        folder++;
    }
    return home ? arena_printf(arena, "%s%s/accelerate/default_config.yaml", home, folder) : NULL;
}

int config_parse(struct arena *arena, const char *path, const char *text, size_t size,
                 struct config *config, struct error *err)
{
    *config = config_defaults();
    config->path = path;
    config->text = memcpy(arena_array(arena, size + 1, 1), text, size);
    config->size = size;
    if (tree_parse(arena, path, text, size, &config->root, err) < 0)
        return -1;
    struct node root = config->root;
    if (root.kind == NODE_MAP && root.count > 0)
        return keys_read(arena, &root, config, err);

    if (root.kind == NODE_NULL || root.kind == NODE_MAP)
        error_usage(err, "%s:%d: the config is empty", path, root.line);
    else
        error_usage(err, "%s:%d: expected `key: value` lines, but found %s", path, root.line,
                    root.kind == NODE_LIST ? "a list" : "plain text");
    if (root.kind == NODE_SCALAR && strpbrk(root.text, ":="))
        return error_hint(err, "put a colon and a space after each key");
    return error_hint(err, "%s", HOW_TO_GET_ONE);
}

int config_load(struct arena *arena, const char *path, struct env env, struct config *config,
                struct error *err)
{
    *config = config_defaults();
    if (!path) {
        path = config_default_path(arena, env);
        /* A cache folder that cannot be searched is common in containers, and hides no config. */
        if (!path || access(path, F_OK) < 0)
            return 0;
    }
    if (file_is_folder(path)) {
        error_usage(err, "%s is a folder, not a config file", path);
        return error_hint(err, "name the YAML or JSON file itself with --config_file");
    }
    SCOPED_BUF text = {0};
    if (file_read(path, MAX_FILE_SIZE, &text, err) < 0) {
        error_mark(err, ERROR_USAGE);
        return error_hint(err, "check the config file's path; %s", HOW_TO_GET_ONE);
    }
    return config_parse(arena, path, buf_text(&text), text.size, config, err);
}
