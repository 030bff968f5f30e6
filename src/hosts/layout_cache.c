#include "hosts/layout_cache.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/prune.h"
#include "base/text.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#define HEADING "slicerun layout 1\n"

enum { MAX_FILE_SIZE = 8 * MAX_HOSTS, KEPT_LAYOUTS = 256, KEPT_BYTES = 4 << 20 };

const char *layout_cache_path(struct arena *arena, struct env env, const struct slice *slice)
{
    const char *hosts = strings_join(arena, slice->hosts, ",");
    const char *name = arena_printf(
        arena, "slicerun/layouts/%s-%s-%016" PRIx64, slice->shape.generation->name,
        shape_topology(&slice->shape).text, hash_bytes(HASH_START, hosts, strlen(hosts)));
    return env_xdg_path(arena, env, "XDG_CACHE_HOME", ".cache", name);
}

bool layout_cache_read(struct arena *arena, const char *path, const struct shape *shape,
                       struct layout *layout)
{
    SCOPED_BUF text = {0};
    struct error ignored;
    if (!path || file_read(path, MAX_FILE_SIZE, &text, &ignored) < 0 ||
        !text_after(buf_text(&text), HEADING))
        return false;
    struct strings words = strings_split(arena, text_after(buf_text(&text), HEADING), ',');
    struct numbers workers = {0};
    for (size_t i = 0; i < words.count; i++) {
        int worker;
        if (!text_to_int(words.items[i], 0, shape_hosts(shape) - 1, &worker) ||
            numbers_find(workers, worker) >= 0)
            return false;
        numbers_push(arena, &workers, worker);
    }
    if (workers.count != (size_t)shape_hosts(shape))
        return false;
    *layout = (struct layout){shape->hosts, workers.at};
    return true;
}

int layout_cache_write(const char *path, const struct layout *layout, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUF text = {0};
    for (int position = 0; position < bounds_volume(layout->grid); position++)
        buf_printf(&text, "%s%d", position ? "," : HEADING, layout->worker_at[position]);
    buf_putc(&text, '\n');
    const char *folder = dirname(arena_strdup(&arena, path));
    if (folder_create(folder, err) < 0 || file_write(path, text.data, text.size, err) < 0)
        return -1;
    folder_prune(folder, &(struct prune_rule){.max_count = KEPT_LAYOUTS, .max_bytes = KEPT_BYTES});
    return 0;
}
