#include "survey/survey.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "doctor/checkup/wire.h"
#include "framework/packages/libtpu.h"
#include "framework/packages/packages.h"
#include "io/install.h"
#include "io/process.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "survey/compile_cache.h"
#include "topology/variables.h"
#include "wire/lists.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SHELL_SCRIPT = 1 << 20 };

const char *survey_expand_home(struct arena *arena, const char *path)
{
    const char *home = getenv("HOME");
    if (home && (text_equal(path, "~") || text_after(path, "~/")))
        return arena_printf(arena, "%s%s", home, path + 1);
    return path;
}

static int enter_folder(struct arena *arena, struct strings folders, struct survey *survey)
{
    size_t tried = 0;
    while (tried < folders.count && chdir(survey_expand_home(arena, folders.items[tried])) < 0)
        tried++;
    if (folders.count > 0 && tried == folders.count)
        return error_usage(&survey->problem, "there is no folder %s", folders.items[0]);
    char path[PATH_MAX];
    survey->folder = getcwd(path, sizeof path) ? arena_strdup(arena, path) : NULL;
    if (survey->folder && folders.count > 0)
        setenv("PWD", path, 1);
    return 0;
}

bool survey_needs_python(const struct survey_request *request)
{
    return request->pythons.count > 0 && request->kind != PROGRAM_EXECUTABLE;
}

const char *survey_find_python(struct arena *arena, struct strings pythons)
{
    const char *python = NULL;
    for (size_t i = 0; i < pythons.count && !python; i++)
        python = process_find(arena, survey_expand_home(arena, pythons.items[i]), getenv("PATH"));
    return python;
}

/* pip puts libtpu where only Python looks. The job's processes inherit the variable. */
static void offer_libtpu(struct arena *arena, struct strings pythons)
{
    const char *libtpu =
        libtpu_find(arena, survey_find_python(arena, pythons), env_from_strings(arena, environ));
    if (libtpu)
        setenv("TPU_LIBRARY_PATH", libtpu, 1);
}

static int find_python(struct arena *arena, struct strings pythons, struct survey *survey)
{
    survey->python = survey_find_python(arena, pythons);
    if (!survey->python) {
        error_usage(&survey->problem, "found no Python (tried %s)",
                    strings_join(arena, pythons, ", "));
        return error_hint(&survey->problem, "name one with --python");
    }
    struct install install;
    if (install_find(arena, &install, &survey->problem) < 0)
        return -1;
    survey->boot = install.boot;
    return install_check_file(install.boot, &survey->problem);
}

static void find_packages(struct arena *arena, struct strings packages, struct survey *survey)
{
    struct strings argv = {0};
    strings_extend(arena, &argv,
                   STRINGS(survey->python, "-c",
                           "import importlib.util, sys; "
                           "print(*filter(importlib.util.find_spec, sys.argv[1:]))"));
    strings_extend(arena, &argv, packages);
    SCOPED_BUF found = {0};
    struct error ignored;
    process_capture(argv, (struct env){0}, &found, NULL, &ignored);
    survey->packages = strings_split(arena, text_last_lines(buf_text(&found), 1), ' ');
}

static const char *find_version(struct arena *arena, const char *python, const char *name)
{
    struct packages packages;
    struct error ignored;
    if (packages_list(arena, python, env_from_strings(arena, environ), &packages, &ignored) < 0)
        return NULL;
    const struct package *package = packages_find(&packages, name);
    return package ? package->version : NULL;
}

static int read_type(struct arena *arena, struct survey *survey)
{
    struct env env = env_from_strings(arena, environ);
    struct slice slice;
    if (discover_slice(arena, machine_root(env), env, &slice, &survey->problem) < 0)
        return -1;
    if (slice.shape.generation) {
        survey->accelerator_type = arena_printf(arena, "%s-%s", slice.shape.generation->name,
                                                shape_topology(&slice.shape).text);
    }
    return 0;
}

static void read_environment(struct arena *arena, struct survey *survey)
{
    struct env env = env_from_strings(arena, environ);
    for (size_t i = 0; i < env.count; i++) {
        if (variable_places_process(env.vars[i].name))
            strings_push(arena, &survey->stale_variables, env.vars[i].name);
    }
    survey->processors = processors_count(machine_root(env), env);
    /* "client-address client-port server-address server-port" */
    const char *connection = env_get(env, "SSH_CONNECTION");
    struct strings words = strings_split(arena, connection ? connection : "", ' ');
    if (words.count != 4)
        return;
    survey->address = words.items[2];
    survey->port = words.items[3];
    SCOPED_BUF id = {0};
    struct error ignored;
    file_read("/proc/sys/kernel/random/boot_id", PATH_MAX, &id, &ignored);
    survey->boot_id = arena_copy_buf(arena, &id);
}

/* Hosts are compared by a program's text only if it is the user's own script. */
static void hash_program(const char *name, struct survey *survey)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (strchr(name, '/') && file_is_regular(name) &&
        file_read(name, MAX_SHELL_SCRIPT, &text, &ignored) == 0 &&
        text_after(buf_text(&text), "#!"))
        survey->script.hash = hash_bytes(HASH_START, text.data, text.size);
}

static void offer_cache(struct arena *arena, int64_t max_bytes, struct survey *survey)
{
    struct error problem;
    if (compile_cache_offer(arena, max_bytes, &problem) < 0)
        survey->cache_problem = arena_strdup(arena, problem.message);
}

static int read_script(struct arena *arena, const struct survey_request *request,
                       struct survey *survey)
{
    struct script_setting setting = {.python = survey->python,
                                     .reads_packages = request->reads_packages,
                                     .env = env_from_strings(arena, environ),
                                     .function = request->function};
    env_apply(arena, &setting.env, request->variables);
    if (request->kind == PROGRAM_SCRIPT)
        return script_read_file(arena, request->program, &setting, &survey->script,
                                &survey->problem);
    return script_read_module(arena, request->program, &setting, &survey->script, &survey->problem);
}

static int look(struct arena *arena, const struct survey_request *request, struct survey *survey)
{
    bool needs_python = survey_needs_python(request);
    if (enter_folder(arena, request->folders, survey) < 0 ||
        (request->wants_type && read_type(arena, survey) < 0) ||
        (needs_python && find_python(arena, request->pythons, survey) < 0))
        return -1;
    bool has_tpu = request->awaits_chips && (!request->wants_type || survey->accelerator_type);
    if (request->pythons.count > 0 && !needs_python && has_tpu)
        offer_libtpu(arena, request->pythons);
    if (request->packages.count > 0 && survey->python)
        find_packages(arena, request->packages, survey);
    if (survey->python && (request->expects_gpus || survey->processors.gpus > 0))
        survey->torch_xla_version = find_version(arena, survey->python, "torch_xla");
    if (!request->program)
        return 0;
    if (request->awaits_chips)
        offer_cache(arena, has_tpu ? request->cache_bytes : 0, survey);
    if (request->kind == PROGRAM_EXECUTABLE) {
        hash_program(request->program, survey);
        return 0;
    }
    return read_script(arena, request, survey);
}

void survey_run(struct arena *arena, const struct survey_request *request, struct survey *survey)
{
    *survey = (struct survey){0};
    read_environment(arena, survey);
    survey->has_failed = look(arena, request, survey) < 0;
    struct env env = env_from_strings(arena, environ);
    if (request->repairs.count > 0)
        repairs_apply(request->repairs, env);
    if (request->checkup_parts)
        survey->checkup = checkup_take(arena, request->checkup_parts, survey->python, env);
    /* The job's processes inherit it. */
    const char *log_folder = request->awaits_chips ? checkup_spare_log_folder(arena, env) : NULL;
    if (log_folder)
        setenv("TPU_LOG_DIR", log_folder, 1);
}

void survey_put_request(struct buf *out, const struct survey_request *request)
{
    wire_put_strings(out, request->folders);
    wire_put_strings(out, request->pythons);
    wire_put_u32(out, request->kind);
    wire_put_optional(out, request->program);
    wire_put_optional(out, request->function);
    wire_put_env(out, request->variables, (struct env){0});
    wire_put_u32(out, request->reads_packages);
    wire_put_strings(out, request->packages);
    wire_put_u32(out, request->wants_type);
    wire_put_u32(out, request->expects_gpus);
    wire_put_u32(out, request->awaits_chips);
    wire_put_u64(out, request->claim);
    repairs_put(out, request->repairs);
    wire_put_u32(out, request->checkup_parts);
    wire_put_u64(out, (uint64_t)request->cache_bytes);
}

struct survey_request survey_take_request(struct arena *arena, struct frame *frame)
{
    struct survey_request request;
    request.folders = frame_strings(arena, frame);
    request.pythons = frame_strings(arena, frame);
    uint32_t kind = frame_u32(frame);
    frame->malformed |= kind > PROGRAM_EXECUTABLE;
    request.kind = kind > PROGRAM_EXECUTABLE ? PROGRAM_SCRIPT : (enum program_kind)kind;
    request.program = frame_optional(arena, frame);
    request.function = frame_optional(arena, frame);
    request.variables = frame_env(arena, frame, (struct env){0});
    request.reads_packages = frame_u32(frame);
    request.packages = frame_strings(arena, frame);
    request.wants_type = frame_u32(frame);
    request.expects_gpus = frame_u32(frame);
    request.awaits_chips = frame_u32(frame);
    request.claim = frame_u64(frame);
    request.repairs = frame_repairs(arena, frame);
    request.checkup_parts = frame_u32(frame);
    request.cache_bytes = (int64_t)frame_u64(frame);
    return request;
}

void survey_put(struct buf *out, const struct survey *survey)
{
    const struct traits *traits = &survey->script.traits;
    wire_put_u32(out, survey->has_failed);
    wire_put_string(out, survey->problem.message);
    wire_put_string(out, survey->problem.hint);
    wire_put_u32(out, survey->problem.is_usage);
    wire_put_optional(out, survey->folder);
    wire_put_optional(out, survey->python);
    wire_put_optional(out, survey->boot);
    wire_put_optional(out, survey->accelerator_type);
    wire_put_strings(out, survey->packages);
    wire_put_u64(out, survey->script.hash);
    wire_put_u32(out, traits->imports_torch);
    wire_put_u32(out, traits->imports_torch_xla);
    wire_put_u32(out, traits->imports_torch_tpu);
    wire_put_u32(out, traits->imports_jax);
    wire_put_u32(out, traits->needs_ranks);
    wire_put_optional(out, traits->spawns);
    wire_put_optional(out, traits->uses_spmd);
    wire_put_optional(out, traits->uses_fsdp_v2);
    wire_put_optional(out, traits->needs_cuda);
    wire_put_u32(out, traits->is_surely_torch);
    wire_put_u32(out, traits->is_surely_per_host);
    wire_put_u32(out, (uint32_t)survey->processors.cpus);
    wire_put_u32(out, (uint32_t)survey->processors.cores);
    wire_put_u32(out, (uint32_t)survey->processors.gpus);
    wire_put_optional(out, survey->torch_xla_version);
    wire_put_strings(out, survey->stale_variables);
    wire_put_u32(out, survey->is_claimed_elsewhere);
    wire_put_optional(out, survey->address);
    wire_put_optional(out, survey->port);
    wire_put_optional(out, survey->boot_id);
    wire_put_optional(out, survey->cache_problem);
    checkup_put(out, &survey->checkup);
}

void survey_take(struct arena *arena, struct frame *frame, struct survey *survey)
{
    struct traits *traits = &survey->script.traits;
    survey->has_failed = frame_u32(frame);
    error_set(&survey->problem, "%s", frame_string(frame));
    error_hint(&survey->problem, "%s", frame_string(frame));
    survey->problem.is_usage = frame_u32(frame);
    survey->folder = frame_optional(arena, frame);
    survey->python = frame_optional(arena, frame);
    survey->boot = frame_optional(arena, frame);
    survey->accelerator_type = frame_optional(arena, frame);
    survey->packages = frame_strings(arena, frame);
    survey->script.hash = frame_u64(frame);
    traits->imports_torch = frame_u32(frame);
    traits->imports_torch_xla = frame_u32(frame);
    traits->imports_torch_tpu = frame_u32(frame);
    traits->imports_jax = frame_u32(frame);
    traits->needs_ranks = frame_u32(frame);
    traits->spawns = frame_optional(arena, frame);
    traits->uses_spmd = frame_optional(arena, frame);
    traits->uses_fsdp_v2 = frame_optional(arena, frame);
    traits->needs_cuda = frame_optional(arena, frame);
    traits->is_surely_torch = frame_u32(frame);
    traits->is_surely_per_host = frame_u32(frame);
    survey->processors.cpus = (int)frame_u32(frame);
    survey->processors.cores = (int)frame_u32(frame);
    survey->processors.gpus = (int)frame_u32(frame);
    survey->torch_xla_version = frame_optional(arena, frame);
    survey->stale_variables = frame_strings(arena, frame);
    survey->is_claimed_elsewhere = frame_u32(frame);
    survey->address = frame_optional(arena, frame);
    survey->port = frame_optional(arena, frame);
    survey->boot_id = frame_optional(arena, frame);
    survey->cache_problem = frame_optional(arena, frame);
    survey->checkup = frame_checkup(arena, frame);
}
