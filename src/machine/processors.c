#include "machine/processors.h"

#include "base/file.h"
#include "base/text.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>

enum { MAX_ATTRIBUTE = 4096 };

/* The number that a file starts with, or -1. */
static long read_number(const char *path)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    return file_read(path, MAX_ATTRIBUTE, &text, &ignored) < 0 ? -1
                                                               : strtol(buf_text(&text), NULL, 10);
}

static void count_cpus(struct arena *arena, const char *root, struct processors *found)
{
    cpu_set_t allowed;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        long first = read_number(arena_printf(
            arena, "%s/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", root, cpu));
        size_t core = first < 0 ? cpu : (size_t)first;
        CPU_SET(core, &cores);
    }
    found->cpus = CPU_COUNT(&allowed);
    found->cores = CPU_COUNT(&cores);
}

/* A container has device files for its own GPUs only, whereas the PCI bus shows the host's. */
static int count_nvidia(struct arena *arena, const char *root)
{
    SCOPED(globfree) glob_t files = {0};
    glob(arena_printf(arena, "%s/dev/nvidia[0-9]*", root), 0, NULL, &files);
    return (int)files.gl_pathc;
}

/* ROCm lists CPUs among its nodes, with an id of 0. */
static int count_amd(struct arena *arena, const char *root)
{
    SCOPED(globfree) glob_t files = {0};
    glob(arena_printf(arena, "%s/sys/class/kfd/kfd/topology/nodes/*/gpu_id", root), 0, NULL,
         &files);
    int count = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        count += read_number(files.gl_pathv[i]) > 0;
    return count;
}

int processors_listed_gpus(const char *list, int installed)
{
    SCOPED_ARENA arena = {0};
    struct strings ids = strings_split(&arena, list, ',');
    size_t count = 0;
    for (int index; count < ids.count; count++) {
        const char *id = ids.items[count];
        if (!text_after(id, "GPU-") && !text_after(id, "MIG-") &&
            !text_to_int(id, 0, installed - 1, &index))
            break;
    }
    return (int)count;
}

struct processors processors_count(const char *root, struct env env)
{
    SCOPED_ARENA arena = {0};
    struct processors found = {.cpus = 1, .cores = 1};
    count_cpus(&arena, root, &found);
    found.gpus = count_nvidia(&arena, root) + count_amd(&arena, root);
    struct strings filters =
        STRINGS("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES");
    int installed = found.gpus;
    for (size_t i = 0; i < env.count; i++) { /* not env_get: an empty value hides every GPU */
        if (strings_contain(filters, env.vars[i].name) && env.vars[i].value && installed > 0) {
            int listed = processors_listed_gpus(env.vars[i].value, installed);
            found.gpus = listed < found.gpus ? listed : found.gpus;
        }
    }
    return found;
}
