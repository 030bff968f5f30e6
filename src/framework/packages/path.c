/* Where an interpreter looks for packages. */
#include "framework/packages/packages.h"

#include "base/file.h"
#include "base/text.h"
#include "base/timeouts.h"
#include "io/process.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

enum { MAX_FILE_SIZE = 1 << 20 };

/* A wrapper or a sitecustomize may print too, so our lines are marked. */
#define MARK "slicerun:"
static const char QUESTION[] = "import sys\n"
                               "for x in [sys.version.split()[0]] + sys.path:\n"
                               "    sys.stdout.write('\\n" MARK "' + x + '\\n')";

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
