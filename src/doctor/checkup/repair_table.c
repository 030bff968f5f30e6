#include "doctor/checkup/repair_table.h"

#include "base/text.h"
#include "doctor/checkup/checkup.h"
#include "framework/packages/packages.h"
#include "weights/document.h"

#include <ctype.h>
#include <string.h>

static const char *text_member(struct arena *arena, json_object *object, const char *key)
{
    json_object *member = document_member(object, key, json_type_string);
    return member ? arena_strdup(arena, json_object_get_string(member)) : NULL;
}

/* As framework/packages/packages.h spells it: "torch-xla". */
static const char *package_member(struct arena *arena, json_object *object)
{
    const char *written = text_member(arena, object, "package");
    char *name = written ? arena_strdup(arena, written) : NULL;
    for (char *c = name; c && *c; c++)
        *c = (char)(strchr("_.", *c) ? '-' : tolower((unsigned char)*c));
    return name;
}

static bool read_row(struct arena *arena, json_object *object, struct repair_row *row)
{
    *row = (struct repair_row){.name = text_member(arena, object, "name"),
                               .package = package_member(arena, object),
                               .since = text_member(arena, object, "since"),
                               .before = text_member(arena, object, "before"),
                               .when = text_member(arena, object, "when"),
                               .needed_by = text_member(arena, object, "needed_by"),
                               .fault = text_member(arena, object, "fault")};
    return row->name && row->package && row->since && row->when && row->fault;
}

int repair_table_read(struct arena *arena, const struct install *install,
                      struct repair_table *table, struct error *err)
{
    const char *path = arena_printf(arena, "%s/" INSTALL_REPAIRS, install->prefix);
    if (install_check_file(path, err) < 0)
        return -1;
    SCOPED_DOCUMENT root = json_object_from_file(path);
    bool is_whole = json_object_is_type(root, json_type_array);
    size_t count = is_whole ? json_object_array_length(root) : 0;
    struct repair_row *rows = arena_array(arena, count, sizeof *rows);
    for (size_t i = 0; i < count && is_whole; i++)
        is_whole = read_row(arena, json_object_array_get_idx(root, i), &rows[i]);
    if (!is_whole) {
        error_set(err, "a part of slicerun is damaged: %s", path);
        return error_hint(err, "install slicerun again");
    }
    *table = (struct repair_table){rows, count};
    return 0;
}

static int select_one(struct arena *arena, struct repair_table table, const char *word,
                      struct strings *names, struct error *err)
{
    bool is_all = text_equal(word, "all");
    bool is_known = is_all;
    struct suggestion nearest = {.typed = word};
    suggestion_offer(&nearest, "all");
    for (const struct repair_row *row = table.rows; row < table.rows + table.count; row++) {
        suggestion_offer(&nearest, row->name);
        bool is_meant = is_all ? !row->needed_by : text_equal(word, row->name);
        if (is_meant && !strings_contain(*names, row->name))
            strings_push(arena, names, row->name);
        is_known |= is_meant;
    }
    if (is_known)
        return 0;
    error_usage(err, "there is no repair named '%s'", document_quoted(word).text);
    if (nearest.best)
        return error_hint(err, "did you mean %s?", nearest.best);
    return error_hint(err, "`slicerun doctor` lists those that the installed packages need");
}

int repair_table_select(struct arena *arena, struct repair_table table, const char *list,
                        struct strings *names, struct error *err)
{
    struct strings words = strings_split(arena, list, ',');
    bool is_empty = true;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = text_trim(arena_strdup(arena, words.items[i]));
        if (*word && select_one(arena, table, word, names, err) < 0)
            return -1;
        is_empty &= !*word;
    }
    if (!is_empty)
        return 0;
    error_usage(err, "no repair is named");
    return error_hint(err, "give all, or names from `slicerun doctor` with commas between them");
}

/* The development builds and candidates of a release count as that release. */
static bool has_reached(const char *version, const char *release)
{
    SCOPED_ARENA arena = {0};
    bool is_final = !release[strspn(release, "0123456789.")];
    return version_compare(version,
                           is_final ? arena_printf(&arena, "%s.dev0", release) : release) >= 0;
}

const char *repair_row_target(const struct repair_row *row, const struct software *software)
{
    bool is_for_xla = strings_contain(STRINGS("torch_xla", "threads", "one_device"), row->when);
    if (is_for_xla && !software_find(software, "torch-xla"))
        return NULL;
    bool is_torch_tpus = text_equal(row->when, "torch_tpu") || text_equal(row->when, "fully_shard");
    if (is_torch_tpus && !software_find(software, "torch-tpu"))
        return NULL;
    const char *version = software_version(software, row->package);
    bool is_covered = version && has_reached(version, row->since) &&
                      !(row->before && has_reached(version, row->before));
    return is_covered ? version : NULL;
}
