#include "framework/script/libraries.h"

#include "base/file.h"
#include "base/text.h"
#include "framework/packages/packages.h"

#include <json-c/json.h>

static const struct packages *installed(struct libraries *libraries)
{
    struct error ignored;
    if (!libraries->is_listed && libraries->python &&
        packages_list(libraries->arena, libraries->python, libraries->env, &libraries->packages,
                      &ignored) < 0)
        libraries->packages = (struct packages){0};
    libraries->is_listed = true;
    return &libraries->packages;
}

static bool holds_libraries(struct arena *arena, const char *folder)
{
    return text_ends_with(folder, "-packages") ||
           file_is_regular(arena_printf(arena, "%s/os.py", folder));
}

struct strings libraries_source_folders(struct libraries *libraries, const char *package)
{
    struct arena *arena = libraries->arena;
    const struct packages *packages = installed(libraries);
    struct strings folders = {0};
    for (size_t i = 0; i < packages->folders.count; i++) {
        if (!holds_libraries(arena, packages->folders.items[i]))
            strings_push(arena, &folders, packages->folders.items[i]);
    }
    /* setuptools may install an import hook for it, which puts nothing on the path. */
    const struct package *namesake = packages_find(packages, package);
    const char *project = namesake ? package_project(arena, namesake) : NULL;
    if (project)
        strings_extend(arena, &folders, STRINGS(project, arena_printf(arena, "%s/src", project)));
    return folders;
}

sign_set libraries_signs(struct libraries *libraries, const char *package)
{
    const struct package *found = packages_find_module(installed(libraries), package);
    if (!found)
        return 0;
    SCOPED_ARENA arena = {0};
    struct strings needs = packages_needed_by(&arena, &libraries->packages, found);
    if (strings_contain(needs, "torch-xla"))
        return 1U << SIGN_TORCH | 1U << SIGN_TRAINER;
    if (strings_contain(needs, "jax"))
        return 1U << SIGN_JAX;
    if (strings_contain(needs, "accelerate"))
        return 1U << SIGN_TORCH | 1U << SIGN_TRAINER;
    if (strings_contain(needs, "torch"))
        return 1U << SIGN_TORCH;
    return strings_contain(needs, "keras") ? 1U << SIGN_KERAS : 0;
}

static const char *configured_keras_backend(struct arena *arena, struct env env)
{
    const char *folder = env_get(env, "KERAS_HOME");
    if (!folder && env_get(env, "HOME"))
        folder = arena_printf(arena, "%s/.keras", env_get(env, "HOME"));
    const char *path = folder ? arena_printf(arena, "%s/keras.json", folder) : NULL;
    json_object *config = path && file_is_regular(path) ? json_object_from_file(path) : NULL;
    const char *backend = json_object_get_string(json_object_object_get(config, "backend"));
    backend = arena_strdup(arena, backend ? backend : "tensorflow");
    json_object_put(config);
    return backend;
}

sign_set libraries_keras_backend(struct libraries *libraries)
{
    const char *backend = env_get(libraries->env, "KERAS_BACKEND");
    if (backend)
        return signs_of_setting("KERAS_BACKEND", backend);
    backend = configured_keras_backend(libraries->arena, libraries->env);
    /* Keras writes that default itself. If it cannot work, the script must be choosing another. */
    if (text_equal(backend, "tensorflow") && libraries->python &&
        !packages_find_module(installed(libraries), "tensorflow"))
        backend = "jax";
    return signs_of_setting("KERAS_BACKEND", backend);
}
