/* Where an interpreter looks for packages. */
#include "framework/packages/packages.h"

#include "base/file.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "io/process.h"

#include <dirent.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILE_SIZE = 1 << 20 };

/* A wrapper or a sitecustomize may print too, so our lines are marked. */
#define MARK "slicerun:"
static const char QUESTION[] = "import sys\n"
                               "for x in [sys.version.split()[0]] + sys.path:\n"
                               "    sys.stdout.write('\\n" MARK "' + x + '\\n')";

static const char *parent(struct arena *arena, const char *path)
{
    return dirname(arena_strdup(arena, path));
}

struct strings packages_read_lines(struct arena *arena, const char *path)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (!file_is_regular(path) || file_read(path, MAX_FILE_SIZE, &text, &ignored) < 0)
        return (struct strings){0};
    return strings_split(arena, buf_text(&text), '\n');
}

struct strings packages_find_files(struct arena *arena, const char *folder, const char *pattern)
{
    struct strings paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            strings_push(arena, &paths, arena_printf(arena, "%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return paths;
}

static void add_folder(struct arena *arena, struct packages *packages, const char *folder)
{
    if (file_is_folder(folder) && !strings_contain(packages->folders, folder))
        strings_push(arena, &packages->folders, folder);
}

/* As Python's site module does, without running the lines of a .pth file that are code. */
static void add_site(struct arena *arena, struct packages *packages, const char *site)
{
    add_folder(arena, packages, site);
    struct strings files = packages_find_files(arena, site, "*.pth");
    for (size_t i = 0; i < files.count; i++) {
        struct strings lines = packages_read_lines(arena, files.items[i]);
        for (size_t j = 0; j < lines.count; j++) {
            const char *line = lines.items[j];
            if (*line && *line != '#' && !text_after(line, "import "))
                add_folder(arena, packages,
                           *line == '/' ? line : arena_printf(arena, "%s/%s", site, line));
        }
    }
}

/* "3.11" of "3.11.7" for two parts. */
static const char *first_parts(struct arena *arena, const char *version, size_t count)
{
    struct strings parts = strings_split(arena, version, '.');
    parts.count = parts.count < count ? parts.count : count;
    return strings_join(arena, parts, ".");
}

/* NULL if the environment also sees the system's packages: each distribution has its own rules
 * for where those are. */
static const char *venv_version(struct arena *arena, struct strings pyvenv_cfg)
{
    const char *version = NULL;
    bool is_isolated = false;
    for (size_t i = 0; i < pyvenv_cfg.count; i++) {
        struct strings pair = strings_split(arena, pyvenv_cfg.items[i], '=');
        if (pair.count != 2)
            continue;
        if (strings_contain(STRINGS("version", "version_info"), pair.items[0]))
            version = first_parts(arena, pair.items[1], 3);
        if (text_equal(pair.items[0], "include-system-site-packages"))
            is_isolated = strcasecmp(pair.items[1], "true") != 0;
    }
    return is_isolated ? version : NULL;
}

static const char *conda_version(struct arena *arena, const char *prefix)
{
    struct strings records = packages_find_files(
        arena, arena_printf(arena, "%s/conda-meta", prefix), "python-[0-9]*-*.json");
    if (records.count != 1)
        return NULL;
    return strings_split(arena, strrchr(records.items[0], '/'), '-').items[1];
}

static const char *site_under(struct arena *arena, const char *prefix, const char *version)
{
    return arena_printf(arena, "%s/lib/python%s/site-packages", prefix,
                        first_parts(arena, version, 2));
}

static void add_user_site(struct arena *arena, struct env env, struct packages *packages)
{
    const char *base = env_get(env, "PYTHONUSERBASE");
    if (!base && env_get(env, "HOME"))
        base = arena_printf(arena, "%s/.local", env_get(env, "HOME"));
    const char *is_off = env_get(env, "PYTHONNOUSERSITE");
    if (base && (!is_off || text_equal(is_off, "0")))
        add_site(arena, packages, site_under(arena, base, packages->python_version));
}

/* Every launch on a TPU checks its packages, and this spares it the start of a Python. False where
 * the layout leaves any doubt: a script, such as a shim, may start any interpreter. */
static bool infer_from_layout(struct arena *arena, struct env env, struct packages *packages)
{
    char real[PATH_MAX];
    if (env_get(env, "PYTHONHOME") || !realpath(packages->python, real) || !file_is_binary(real))
        return false;
    /* A virtual environment is known by where the link is, and any other by where it leads. */
    const char *prefix = parent(arena, parent(arena, packages->python));
    struct strings pyvenv_cfg =
        packages_read_lines(arena, arena_printf(arena, "%s/pyvenv.cfg", prefix));
    bool is_venv = pyvenv_cfg.count > 0;
    if (!is_venv)
        prefix = parent(arena, parent(arena, real));
    const char *version = is_venv ? venv_version(arena, pyvenv_cfg) : conda_version(arena, prefix);
    if (!version || !file_is_folder(site_under(arena, prefix, version)))
        return false;

    packages->python_version = version;
    const char *python_path = env_get(env, "PYTHONPATH");
    struct strings first = strings_split(arena, python_path ? python_path : "", ':');
    for (size_t i = 0; i < first.count; i++)
        add_folder(arena, packages, *first.items[i] ? first.items[i] : ".");
    if (!is_venv)
        add_user_site(arena, env, packages);
    add_site(arena, packages, site_under(arena, prefix, version));
    return true;
}

/* The parts of one survey ask the same question, and a stuck Python would cost each its patience.
 */
static struct {
    struct buf question, out, messages;
    int status;
    struct error err;
} last;

void packages_forget(void)
{
    buf_truncate(&last.question, 0);
}

int packages_ask_interpreter(struct arena *arena, struct env env, struct packages *packages,
                             struct error *err)
{
    const char *question = arena_printf(arena, "%s\n%s", packages->python,
                                        strings_join(arena, env_to_strings(arena, env), "\n"));
    if (!text_equal(question, buf_text(&last.question))) {
        packages_forget();
        buf_puts(&last.question, question);
        buf_truncate(&last.out, 0);
        buf_truncate(&last.messages, 0);
        last.status =
            process_ask(STRINGS(packages->python, "-c", QUESTION), env,
                        PYTHON_PATIENCE_SECONDS * 1000, &last.out, &last.messages, &last.err);
    }
    int status = last.status;
    if (status < 0) {
        *err = last.err;
        return error_hint(err, "name another with --python");
    }
    struct strings lines = strings_split(arena, arena_copy_buf(arena, &last.out), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *answer = text_after(lines.items[i], MARK);
        if (answer && !packages->python_version)
            packages->python_version = answer;
        else if (answer)
            add_folder(arena, packages, answer);
    }
    if (status == 0 && packages->python_version)
        return 0;
    const char *said = text_last_lines(text_trim(arena_copy_buf(arena, &last.messages)), 1);
    error_set(err, "%s does not run as a Python (exit status %d)%s%s", packages->python, status,
              *said ? ": " : "", said);
    return error_hint(err, "name another with --python");
}

int packages_find_folders(struct arena *arena, struct env env, struct packages *packages,
                          struct error *err)
{
    return infer_from_layout(arena, env, packages)
               ? 0
               : packages_ask_interpreter(arena, env, packages, err);
}
