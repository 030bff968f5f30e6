#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe/describe.h"
#include "cli/env_secrets.h"
#include "config/emit.h"
#include "config/node.h"
#include "framework/packages/packages.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "machine/processors.h"
#include "topology/pci.h"

#include <sys/utsname.h>
#include <unistd.h>

enum { REPORT_VERSION = 1, MAX_OS_RELEASE = 1 << 16 };

/* That one of these is missing is a fact too. */
#define MAIN_PACKAGES STRINGS("torch", "torch-xla", "libtpu", "jax", "jaxlib", "accelerate")
#define OTHER_PACKAGES                                                                             \
    STRINGS("libtpu-nightly", "torchax", "transformers", "flax", "tensorflow", "numpy",            \
            "cloudpickle", "slicerun")

/* Every text enters the report through here, or through another of the masks. */
static void put_text(struct arena *arena, struct node *map, const char *key, const char *text)
{
    node_set(arena, map, key, secrets_mask_text(arena, text));
}

static void put_int(struct arena *arena, struct node *map, const char *key, long number)
{
    node_set(arena, map, key, node_int(arena, number));
}

static const char *distribution(struct arena *arena)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (file_read("/etc/os-release", MAX_OS_RELEASE, &text, &ignored) < 0)
        return NULL;
    struct strings lines = strings_split(arena, buf_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strings parts = strings_split(arena, lines.items[i], '"');
        if (parts.count > 1 && text_equal(parts.items[0], "PRETTY_NAME="))
            return parts.items[1];
    }
    return NULL;
}

static struct node describe_machine(const struct invocation *call)
{
    struct arena *arena = call->arena;
    struct node map = EMPTY_MAP;
    struct utsname system = {0};
    uname(&system);
    put_text(arena, &map, "os", distribution(arena));
    put_text(arena, &map, "kernel",
             arena_printf(arena, "%s %s %s", system.sysname, system.release, system.machine));
    struct processors processors = processors_count(machine_root(call->env), call->env);
    put_int(arena, &map, "cpus", processors.cpus);
    put_text(arena, &map, "memory",
             text_from_bytes(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)).text);
    put_int(arena, &map, "tpu_chips", pci_find_chips(machine_root(call->env)).count);
    put_int(arena, &map, "gpus", processors.gpus);
    return map;
}

static struct node describe_packages(struct arena *arena, const struct packages *packages)
{
    struct node map = EMPTY_MAP;
    struct strings names = {0};
    strings_extend(arena, &names, MAIN_PACKAGES);
    strings_extend(arena, &names, framework_packages(arena));
    strings_extend(arena, &names, OTHER_PACKAGES);
    for (size_t i = 0; i < names.count; i++) {
        const struct package *package = packages_find(packages, names.items[i]);
        if (package)
            put_text(arena, &map, names.items[i],
                     arena_printf(arena, "%s%s", package->version,
                                  package_is_editable(package) ? " (editable)" : ""));
        else if (i < MAIN_PACKAGES.count)
            put_text(arena, &map, names.items[i], NULL);
    }
    return map;
}

static struct node describe_python(const struct invocation *call)
{
    struct arena *arena = call->arena;
    struct node map = EMPTY_MAP;
    struct packages packages;
    struct error err = {0};
    struct description description;
    describe_hosts(call, &description);
    int result =
        packages_list(arena, describe_local_python(&description), call->env, &packages, &err);
    put_text(arena, &map, "path", packages.python);
    if (result < 0) {
        put_text(arena, &map, "error", err.message);
        return map;
    }
    put_text(arena, &map, "version", packages.python_version);
    node_set(arena, &map, "packages", describe_packages(arena, &packages));
    return map;
}

static struct node describe_slice(const struct invocation *call)
{
    struct arena *arena = call->arena;
    struct node map = EMPTY_MAP;
    struct slice slice;
    struct error err = {0};
    if (discover_slice(arena, machine_root(call->env), call->env, &slice, &err) < 0) {
        put_text(arena, &map, "error", err.message);
        return map;
    }
    const struct shape *shape = &slice.shape;
    if (!shape->generation)
        return node_text(NULL);
    put_text(arena, &map, "accelerator_type", shape_type(shape).text);
    put_text(arena, &map, "topology", shape_topology(shape).text);
    put_int(arena, &map, "num_hosts", shape_hosts(shape));
    put_int(arena, &map, "num_chips", shape_chips(shape));
    put_int(arena, &map, "num_devices", shape_devices(shape));
    node_set(arena, &map, "worker_id",
             slice.worker_id == NO_WORKER ? node_text(NULL) : node_int(arena, slice.worker_id));
    node_set(arena, &map, "virtual", node_bool(slice.local_chips && *machine_root(call->env)));

    struct node sources = EMPTY_MAP;
    put_text(arena, &sources, "type", slice.source.type);
    put_text(arena, &sources, "shape", slice.source.bounds);
    put_text(arena, &sources, "hosts", slice.source.hosts);
    put_text(arena, &sources, "worker_id", slice.source.worker_id);
    node_set(arena, &map, "sources", sources);
    return map;
}

static struct node describe_config(const struct invocation *call)
{
    struct arena *arena = call->arena;
    struct node map = EMPTY_MAP;
    struct config config;
    struct error err = {0};
    if (config_load(arena, call->options.config_file, call->env, &config, &err) < 0) {
        node_set(arena, &map, "error", secrets_mask_quotes(arena, err.message));
        put_text(arena, &map, "hint", err.hint);
        return map;
    }
    if (!config.path)
        return node_text(NULL);
    put_text(arena, &map, "path", config.path);
    node_set(arena, &map, "values", secrets_mask_config(arena, &config));
    return map;
}

static struct node describe_variables(const struct invocation *call)
{
    struct node map = EMPTY_MAP;
    for (size_t i = 0; i < call->env.count; i++) {
        struct env_var var = call->env.vars[i];
        if (secret_spares_variable(var.name))
            put_text(call->arena, &map, var.name, var.value);
    }
    return map;
}

/* It is run when something is broken, so a part that fails is reported and the rest goes on. */
static int report(const struct invocation *call, struct error *err)
{
    if (call->options.operands.count > 0) {
        error_usage(err, "env takes only flags, not '%s'", call->options.operands.items[0]);
        return error_hint(err, "name a config with --config_file, or an interpreter with --python");
    }
    struct arena *arena = call->arena;
    struct node map = EMPTY_MAP;
    put_int(arena, &map, "report_version", REPORT_VERSION);
    put_text(arena, &map, "slicerun", SLICERUN_VERSION);
    node_set(arena, &map, "machine", describe_machine(call));
    node_set(arena, &map, "python", describe_python(call));
    node_set(arena, &map, "slice", describe_slice(call));
    node_set(arena, &map, "config", describe_config(call));
    node_set(arena, &map, "variables", describe_variables(call));

    SCOPED_BUF text = {0};
    (call->options.job.json ? emit_json : emit_yaml)(&text, &map);
    return print(&text, err);
}

const struct command ENV_COMMAND = {
    .name = "env",
    .bit = FOR_ENV,
    .operands = "",
    .summary = "Print versions, slice and config for a bug report, without secrets.",
    .run = report,
};
