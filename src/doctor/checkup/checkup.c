#include "doctor/checkup/checkup.h"

#include "base/file.h"
#include "base/text.h"
#include "framework/packages/packages.h"
#include "io/runtime.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "plan/plan.h"
#include "topology/pci.h"
#include "topology/variables.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void find_nodes(struct arena *arena, const char *root, bool uses_vfio,
                       struct checkup *checkup)
{
    const char *folder = arena_printf(arena, "%s/dev%s", root, uses_vfio ? "/vfio" : "");
    checkup->nodes = packages_find_files(arena, folder, uses_vfio ? "[0-9]*" : "accel[0-9]*");
    for (size_t i = 0; i < checkup->nodes.count; i++) {
        if (access(checkup->nodes.items[i], R_OK | W_OK) < 0)
            strings_push(arena, &checkup->denied_nodes, checkup->nodes.items[i]);
    }
}

static const char *find_denied_log_folder(struct arena *arena, struct env env)
{
    const char *folder = env_get(env, "TPU_LOG_DIR");
    if (!folder)
        folder = arena_printf(arena, "%s/tmp/tpu_logs", machine_root(env));
    return access(folder, W_OK | X_OK) < 0 && errno != ENOENT ? folder : NULL;
}

const char *checkup_spare_log_folder(struct arena *arena, struct env env)
{
    if (env_get(env, "TPU_LOG_DIR") || !find_denied_log_folder(arena, env))
        return NULL;
    return arena_printf(arena, "%s/tpu_logs", runtime_path(arena, machine_root(env)));
}

/* Binding without listening disturbs nobody, not even a job that is just starting. */
static void try_port(struct arena *arena, int port, struct checkup *checkup)
{
    SCOPED_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&any, sizeof any) < 0 && errno == EADDRINUSE)
        strings_push(arena, &checkup->busy_ports, arena_printf(arena, "%d", port));
}

/* The virtual TPU locks nothing, and the limit of the machine under it is not a pod's. */
static int64_t find_memlock_limit(struct env env)
{
    struct rlimit limit;
    if (machine_driver(env) || getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_max > INT64_MAX)
        return INT64_MAX;
    return (int64_t)limit.rlim_max;
}

static void examine_setting(struct arena *arena, struct env env, struct checkup *checkup)
{
    struct stat folder;
    checkup->denied_log_folder = find_denied_log_folder(arena, env);
    if (checkup->denied_log_folder && stat(checkup->denied_log_folder, &folder) == 0)
        checkup->log_folder_owner = holders_user_name(arena, folder.st_uid);

    checkup->memlock_bytes = find_memlock_limit(env);

    int nodes = checkup->chips * checkup->nodes_per_chip;
    for (int i = 0; i < nodes; i++)
        try_port(arena, TORCH_XLA_FIRST_PORT + i, checkup);
    if (nodes > 0 && TORCH_XLA_FIRST_PORT + nodes <= DEFAULT_COORDINATOR_PORT)
        try_port(arena, DEFAULT_COORDINATOR_PORT, checkup);
    if (nodes > 0)
        try_port(arena, DEFAULT_MASTER_PORT, checkup);

    struct strings watched = STRINGS("PJRT_DEVICE", "JAX_PLATFORMS", "JAX_PLATFORM_NAME",
                                     "USE_TORCH_XLA", "TPU_LOAD_LIBRARY", "XLA_FLAGS");
    for (size_t i = 0; i < env.count; i++) {
        const char *name = env.vars[i].name;
        if (env_get(env, name) && (variable_places_process(name) || text_after(name, "XRT_") ||
                                   strings_contain(watched, name)))
            env_set(arena, &checkup->variables, name, env.vars[i].value);
    }
}

static void examine_slice(struct arena *arena, struct env env, struct checkup *checkup)
{
    struct slice slice;
    struct error err = {0};
    if (discover_slice(arena, machine_root(env), env, &slice, &err) < 0) {
        checkup->is_unknown_tpu = slice.unknown_tpu != NULL;
        checkup->slice_problem = arena_strdup(arena, err.message);
        checkup->slice_hint = arena_strdup(arena, err.hint);
        return;
    }
    checkup->slice_warnings = slice.warnings;
    if (slice.shape.generation)
        checkup->slice_type = arena_strdup(arena, shape_type(&slice.shape).text);
}

const char *checkup_machine(struct arena *arena, struct env env)
{
    struct strings boot = packages_read_lines(arena, "/proc/sys/kernel/random/boot_id");
    struct stat pids = {0};
    stat("/proc/self/ns/pid", &pids);
    return arena_printf(arena, "%s:%ju:%s", boot.count ? boot.items[0] : "", (uintmax_t)pids.st_ino,
                        machine_root(env));
}

struct checkup checkup_take(struct arena *arena, unsigned parts, const char *python, struct env env)
{
    const char *root = machine_root(env);
    struct pci_chips chips = pci_find_chips(root);
    struct checkup checkup = {.parts = parts,
                              .machine = checkup_machine(arena, env),
                              .user = holders_user_name(arena, geteuid()),
                              .chips = chips.count,
                              .nodes_per_chip =
                                  chips.generation ? chips.generation->nodes_per_chip : 1};
    if ((parts & CHECKUP_SOFTWARE) && python)
        checkup.software = software_examine(arena, python, env);
    if ((parts & CHECKUP_CHIPS) && chips.count) {
        /* Every generation since v5e has used vfio. */
        find_nodes(arena, root, !chips.generation || chips.generation->uses_vfio, &checkup);
        checkup.holders = holders_find(arena, root);
        checkup.locks = lock_files_find(arena, root, &checkup.lock_count);
    }
    if (parts & CHECKUP_SETTING)
        examine_setting(arena, env, &checkup);
    if (parts & CHECKUP_SLICE)
        examine_slice(arena, env, &checkup);
    return checkup;
}
