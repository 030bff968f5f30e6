/* Finds this machine's jobs, wherever their records have had to go. */
#include "records/record.h"

#include "base/message.h"
#include "base/text.h"
#include "io/proc.h"
#include "io/runtime.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct search {
    struct arena *arena;
    const char *home;
    const char *wanted;
    struct job_list *list;
};

const char *record_temporary_root(struct arena *arena, const char *temporary)
{
    return arena_printf(arena, "%s/slicerun-logs-%u", temporary ? temporary : "/tmp", geteuid());
}

static struct listed_job *find(const struct search *search, const char *id)
{
    for (size_t i = 0; i < search->list->count; i++) {
        if (text_equal(search->list->at[i].id, id))
            return &search->list->at[i];
    }
    return NULL;
}

static void add(const struct search *search, struct listed_job job)
{
    struct job_list *list = search->list;
    list->at = arena_grow(search->arena, list->at, list->count, sizeof *list->at);
    list->at[list->count++] = job;
}

/* Each home has its own jobs, so that a bare `stop` never ends another's. */
static bool belongs(const struct search *search, const struct record *record)
{
    return text_equal(record->home, search->home) ||
           (text_equal(record->id, search->wanted) && !find(search, record->id));
}

static int is_id(const struct dirent *entry)
{
    return strspn(entry->d_name, "0123456789abcdef-") == strlen(entry->d_name);
}

static int add_folder(const struct search *search, const char *parent, struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, is_id, NULL);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR) {
        error_errno(err, "cannot read %s", parent);
        if (error_limit_met())
            return -1;
        say("warning: %s", err->message); /* running jobs are found without it */
    }
    for (int i = 0; i < count; i++) {
        const char *id = arena_strdup(search->arena, entries[i]->d_name);
        const char *folder = arena_printf(search->arena, "%s/%s", parent, id);
        struct record record;
        if (parent == search->home ||
            (!find(search, id) && record_load(search->arena, folder, &record, err) == 0 &&
             belongs(search, &record)))
            add(search, (struct listed_job){.id = id, .folder = folder});
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int add_temporary(const struct search *search, const char *temporary, struct error *err)
{
    const char *root = record_temporary_root(search->arena, temporary);
    return runtime_is_private(root)
               ? add_folder(search, arena_printf(search->arena, "%s/jobs", root), err)
               : 0;
}

static const char *find_spare(struct arena *arena, pid_t pid)
{
    char program[PATH_MAX] = "";
    if (readlink(arena_printf(arena, "/proc/%d/exe", pid), program, sizeof program - 1) < 0 ||
        !strstr(program, "slicerun"))
        return NULL;
    const char *path = proc_find_open_file(arena, pid, "/memfd:" RECORD_SPARE_NAME " ");
    struct stat info;
    return path && stat(path, &info) == 0 && info.st_uid == geteuid() ? path : NULL;
}

static void add_running(const struct search *search)
{
    struct numbers pids = proc_list(search->arena);
    for (size_t i = 0; i < pids.count; i++) {
        const char *spare = find_spare(search->arena, pids.at[i]);
        struct record record;
        struct error ignored;
        if (!spare || record_read(search->arena, spare, &record, &ignored) < 0 || !record.folder ||
            !belongs(search, &record))
            continue;
        struct listed_job *job = find(search, record.id);
        if (!job)
            add(search, (struct listed_job){record.id, record.folder, spare});
        else if (!job->spare)
            job->spare = spare;
    }
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(((const struct listed_job *)a)->id, ((const struct listed_job *)b)->id);
}

int record_list(struct arena *arena, struct env env, const char *wanted, struct job_list *list,
                struct error *err)
{
    *list = (struct job_list){0};
    struct search search = {arena, record_default_parent(arena, env), wanted, list};
    const char *temporary = env_get(env, "TMPDIR");
    if ((search.home && add_folder(&search, search.home, err) < 0) ||
        (temporary && add_temporary(&search, temporary, err) < 0) ||
        add_temporary(&search, NULL, err) < 0)
        return -1;
    add_running(&search);
    if (list->count > 1)
        qsort(list->at, list->count, sizeof *list->at, compare_ids);
    return 0;
}

int record_open(struct arena *arena, const struct listed_job *job, struct record *record,
                struct error *err)
{
    struct error ignored;
    bool is_whole = record_load(arena, job->folder, record, err) == 0 ||
                    (job->spare && record_read(arena, job->spare, record, &ignored) == 0);
    if (!is_whole) {
        *record = (struct record){
            .id = job->id, .target = "", .started = time(NULL), .exit_status = STILL_RUNNING};
    }
    record->folder = job->folder;
    record->spare = job->spare;
    return is_whole || record_is_running(record) ? 0 : -1;
}
