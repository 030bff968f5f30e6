#include "framework/script/script.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "framework/packages/packages.h"
#include "framework/script/libraries.h"
#include "framework/script/scan.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SOURCE_SIZE = 256 << 20, MAX_FILES = 1000 };

/* Where a top-level package comes from. */
struct origin {
    const char *package;
    const char *folder; /* that holds its source, if that is to be read; else NULL */
    sign_set signs;     /* otherwise, of what it requires */
};

struct reader {
    struct arena *arena;
    const char *root; /* the first entry of sys.path; NULL for an installed module */
    struct libraries libraries;
    bool edits_path;
    struct script_file *files;
    size_t file_count;
    struct origin *origins;
    size_t origin_count;
};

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

/* A folder with no __init__.py is a package too, unless Python finds a real one elsewhere. */
static bool holds(struct arena *arena, const char *folder, const char *package, const char *name)
{
    return find_module(arena, folder, package, "__init__.py") ||
           find_module(arena, folder, name, "__init__.py");
}

static const char *find_source_folder(struct reader *r, const char *package, const char *name)
{
    struct strings folders = {0};
    if (r->root && r->edits_path) { /* the usual additions */
        const char *above = arena_printf(r->arena, "%s/..", r->root);
        strings_extend(r->arena, &folders,
                       STRINGS(".", "src", above, arena_printf(r->arena, "%s/src", r->root),
                               arena_printf(r->arena, "%s/src", above)));
    }
    strings_extend(r->arena, &folders, libraries_source_folders(&r->libraries, package));
    for (size_t i = 0; i < folders.count; i++) {
        if (holds(r->arena, folders.items[i], package, name))
            return folders.items[i];
    }
    return NULL;
}

static struct origin find_origin(struct reader *r, const char *name)
{
    struct origin origin = {.package = arena_strndup(r->arena, name, strcspn(name, "."))};
    if (r->root && holds(r->arena, r->root, origin.package, name))
        return (struct origin){.folder = r->root};
    if (signs_know_package(origin.package))
        return origin;
    for (size_t i = 0; i < r->origin_count; i++) {
        if (text_equal(r->origins[i].package, origin.package))
            return r->origins[i];
    }
    origin.folder = find_source_folder(r, origin.package, name);
    if (!origin.folder)
        origin.signs = libraries_signs(&r->libraries, origin.package);
    r->origins = arena_grow(r->arena, r->origins, r->origin_count, sizeof origin);
    r->origins[r->origin_count++] = origin;
    return origin;
}

static void add_file(struct reader *r, const char *path, bool is_far)
{
    for (size_t i = 0; i < r->file_count; i++) {
        if (text_equal(r->files[i].path, path))
            return;
    }
    if (r->file_count < MAX_FILES)
        r->files[r->file_count++] = (struct script_file){.path = path, .is_far = is_far};
}

/* Importing a.b.c runs a and a.b first. */
static void add_modules(struct reader *r, const char *folder, const char *name, bool is_far,
                        const struct python_import *import)
{
    for (size_t size = 0; name[size];) {
        size += 1 + strcspn(name + size + 1, ".");
        const char *path =
            find_module(r->arena, folder, arena_strndup(r->arena, name, size), "__init__.py");
        if (!path)
            continue;
        add_file(r, path, is_far);
        scope_mention(r->arena, import->scope,
                      (struct mention){python_file_key(path), import->sighting.certainty});
    }
}

static void follow(struct reader *r, const struct script_file *importer,
                   const struct python_import *import)
{
    const char *name = import->name;
    if (*name != '.') {
        struct origin origin = find_origin(r, name);
        scope_sight(r->arena, import->scope, origin.signs, import->sighting);
        if (origin.folder)
            add_modules(r, origin.folder, name, origin.folder != r->root, import);
    } else if (r->root || importer != r->files) {
        const char *folder = importer->path;
        for (; *name == '.'; name++)
            folder = folder_of(r->arena, folder);
        add_modules(r, folder, name, importer->is_far, import);
    }
}

static void read_source(struct reader *r, struct script_file *file, const struct buf *text,
                        const char *function)
{
    file->outline = python_scan(r->arena, &(struct python_source){.path = file->path,
                                                                  .text = buf_text(text),
                                                                  .size = text->size,
                                                                  .is_main = file == r->files,
                                                                  .function = function});
    for (const struct scope *scope = file->outline.top; scope; scope = scope->next)
        r->edits_path |= scope->sightings && scope->sightings[SIGN_EDITS_PATH].evidence;
    for (size_t i = 0; i < file->outline.import_count; i++)
        follow(r, file, &file->outline.imports[i]);
}

/* `python -m a.b` imports the package a before it runs anything. */
static void follow_package(struct reader *r, const char *module)
{
    struct python_import import = {module, r->files->outline.top, {module, SURELY}};
    follow(r, r->files, &import);
    /* Its name says less than the module's own imports: it may be one of a library's tools. */
    scope_sight(r->arena, import.scope, signs_of_import(module) & 1U << SIGN_JAX, import.sighting);
}

static struct traits weigh(struct arena *arena, struct reader *r)
{
    struct sighting sightings[SIGN_COUNT] = {0};
    script_reach(r->files, r->file_count, sightings);
    for (int sign = 0; sign < SIGN_COUNT; sign++) {
        if (sightings[sign].evidence)
            sightings[sign].evidence = arena_strdup(arena, sightings[sign].evidence);
    }
    return script_traits(
        sightings, sightings[SIGN_KERAS].evidence ? libraries_keras_backend(&r->libraries) : 0);
}

struct entry {
    const char *path;
    const char *root;
    const char *module; /* with -m; else NULL */
};

static int read_program(struct arena *arena, struct entry entry,
                        const struct script_setting *setting, struct script *script,
                        struct error *err)
{
    SCOPED_BUF main_text = {0};
    if (file_read(entry.path, MAX_SOURCE_SIZE, &main_text, err) < 0)
        return -1;
    script->hash = hash_bytes(HASH_START, main_text.data, main_text.size);

    SCOPED_ARENA scratch = {0};
    struct reader r = {.arena = &scratch,
                       .root = entry.root,
                       .libraries = {.arena = &scratch,
                                     .python = setting->reads_packages ? setting->python : NULL,
                                     .env = setting->env},
                       .files = arena_array(&scratch, MAX_FILES, sizeof *r.files)};
    add_file(&r, entry.path, false);
    read_source(&r, r.files, &main_text, setting->function);
    if (entry.module)
        follow_package(&r, entry.module);
    for (size_t i = 1; i < r.file_count; i++) {
        SCOPED_BUF text = {0};
        struct error ignored;
        file_read(r.files[i].path, MAX_SOURCE_SIZE, &text, &ignored);
        read_source(&r, &r.files[i], &text, NULL);
    }
    script->traits = weigh(arena, &r);
    return 0;
}

/* Python imports from the folder that a link leads to. */
static const char *root_of(struct arena *arena, const char *path)
{
    char real[PATH_MAX];
    bool is_link = readlink(path, real, sizeof real) >= 0;
    return folder_of(arena, is_link && realpath(path, real) ? real : path);
}

int script_read_file(struct arena *arena, const char *path, const struct script_setting *setting,
                     struct script *script, struct error *err)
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
        error_mark(err, ERROR_NO_SCRIPT);
        return error_hint(err, "check the path; for a module add -m, for a program --no_python");
    }
    if (read_program(arena, (struct entry){path, root_of(arena, path), NULL}, setting, script,
                     err) < 0) {
        return error_mark(err, ERROR_USAGE);
    }
    return 0;
}

int script_read_module(struct arena *arena, const char *module,
                       const struct script_setting *setting, struct script *script,
                       struct error *err)
{
    *script = (struct script){0};
    if (text_ends_with(module, ".py") && file_is_regular(module)) {
        error_usage(err, "-m takes a module's name, and %s is a file", module);
        return error_hint(err, "leave out -m");
    }
    const char *path = find_module(arena, ".", module, "__main__.py");
    if (path)
        return read_program(arena, (struct entry){path, ".", module}, setting, script, err);

    struct packages packages = {.python = setting->python};
    struct error ignored;
    if (packages.python)
        packages_ask_interpreter(arena, setting->env, &packages, &ignored);
    for (size_t i = 0; i < packages.folders.count; i++) {
        const char *folder = packages.folders.items[i];
        path = find_module(arena, folder, module, "__main__.py");
        if (path) {
            bool is_installed = text_ends_with(folder, "-packages");
            return read_program(arena, (struct entry){path, is_installed ? NULL : folder, module},
                                setting, script, err);
        }
    }
    if (signs_of_import(module) & 1U << SIGN_JAX)
        script->traits.frameworks = framework_bit(&JAX);
    return 0;
}
