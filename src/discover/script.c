#include "discover/script.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "discover/python_scan.h"
#include "io/process.h"

#include <libgen.h>
#include <string.h>

enum { MAX_SOURCE_SIZE = 256 << 20, MAX_FILES = 1000 };

static const char *folder_of(struct arena *arena, const char *path)
{
    return dirname(arena_strdup(arena, path));
}

/* `package_file` is the file that stands for a package. */
static const char *find_module(struct arena *arena, const char *folder, const char *module,
                               const char *package_file)
{
    char *relative = arena_strdup(arena, module);
    for (char *dot = strchr(relative, '.'); dot; dot = strchr(dot, '.'))
        *dot = '/';
    const char *stem =
        text_equal(folder, ".") ? relative : arena_printf(arena, "%s/%s", folder, relative);
    const char *path = arena_printf(arena, "%s/%s", stem, package_file);
    if (!file_is_regular(path))
        path = arena_printf(arena, "%s.py", stem);
    return *module && file_is_regular(path) ? path : NULL;
}

static const char *find_import(struct arena *arena, const char *root, const char *importer,
                               const char *module)
{
    const char *folder = *module == '.' ? importer : root;
    for (; *module == '.'; module++)
        folder = folder_of(arena, folder);
    return find_module(arena, folder, module, "__init__.py");
}

/* Imports are followed only below `root`: an installed library holds every kind of call. */
static int read_with_imports(struct arena *arena, const char *path, const char *root,
                             struct script *script, struct error *err)
{
    struct strings files = {0};
    strings_push(arena, &files, path);
    for (size_t i = 0; i < files.count && i < MAX_FILES; i++) {
        SCOPED_BUF text = {0};
        if (file_read(files.items[i], MAX_SOURCE_SIZE, &text, err) < 0 && i == 0)
            return -1;
        if (i == 0)
            script->hash = hash_bytes(HASH_START, text.data, text.size);
        struct python_source source = {files.items[i], buf_text(&text), text.size, i == 0};
        struct strings imports = python_scan(arena, &source, &script->traits);
        for (size_t m = 0; root && m < imports.count; m++) {
            const char *found = find_import(arena, root, files.items[i], imports.items[m]);
            if (found && !strings_contain(files, found))
                strings_push(arena, &files, found);
        }
    }
    return 0;
}

int script_read_file(struct arena *arena, const char *path, struct script *script,
                     struct error *err)
{
    *script = (struct script){0};
    if (file_is_folder(path)) {
        const char *main_file = arena_printf(arena, "%s/__main__.py", path);
        if (!file_is_regular(main_file)) {
            error_usage(err, "%s is a folder with no __main__.py", path);
            return error_hint(err, "name the script within it");
        }
        path = main_file;
    }
    if (!file_is_regular(path)) {
        error_usage(err, "there is no script %s", path);
        return error_hint(err, "check the path; for a module add -m, for a program --no_python");
    }
    if (read_with_imports(arena, path, folder_of(arena, path), script, err) < 0) {
        err->is_usage = true;
        return -1;
    }
    return 0;
}

static struct strings search_path(struct arena *arena, const char *python)
{
    SCOPED_BUF out = {0};
    struct error ignored;
    if (python) {
        process_capture(STRINGS(python, "-c", "import sys; print(*sys.path, sep='\\n')"),
                        (struct env){0}, &out, NULL, &ignored);
    }
    return strings_split(arena, buf_text(&out), '\n');
}

int script_read_module(struct arena *arena, const char *module, const char *python,
                       struct script *script, struct error *err)
{
    *script = (struct script){0};
    if (text_ends_with(module, ".py") && file_is_regular(module)) {
        error_usage(err, "-m takes a module's name, and %s is a file", module);
        return error_hint(err, "leave out -m");
    }
    const char *path = find_module(arena, ".", module, "__main__.py");
    if (path)
        return read_with_imports(arena, path, ".", script, err);

    struct strings folders = search_path(arena, python);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        path = *folder ? find_module(arena, folder, module, "__main__.py") : NULL;
        if (path) {
            bool is_installed = text_ends_with(folder, "-packages");
            return read_with_imports(arena, path, is_installed ? NULL : folder, script, err);
        }
    }
    return 0;
}
