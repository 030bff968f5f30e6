#include "rehearse/program/origin.h"

#include "base/escape.h"
#include "base/hash.h"
#include "base/text.h"

#include <string.h>

enum {
    MODULE_FRAMES = 17,
    INSTRUCTION_METADATA = 7,
    METADATA_NAME = 2,
    METADATA_FILE = 3,
    METADATA_LINE = 4,
    METADATA_FRAME = 15,
    INDEX_FILES = 1,
    INDEX_LOCATIONS = 3,
    INDEX_FRAMES = 4,
    LOCATION_FILE = 1,
    LOCATION_LINE = 3,
    FRAME_LOCATION = 1,
    FRAME_PARENT = 2,

    MAX_FRAMES = 256,
};

/* Ids count from 1. */
static struct proto entry(struct proto index, unsigned table, uint64_t id)
{
    for (struct proto_field field; id > 0 && proto_take_next(&index, table, &field);) {
        if (--id == 0)
            return field.bytes;
    }
    return (struct proto){0};
}

static const char *text_of(struct arena *arena, struct proto bytes)
{
    if (!bytes.left)
        return "";
    return escape_controls(arena, arena_strndup(arena, (const char *)bytes.at, bytes.left));
}

/* The path within its package, or NULL for a file of the user's. */
static const char *installed_path(const char *path)
{
    static const char *const HOMES[] = {"-packages/", "/lib/python3", "/python/slicerun/",
                                        "/python/boot.py"};
    for (size_t i = 0; i < COUNT_OF(HOMES); i++) {
        const char *home = strstr(path, HOMES[i]);
        if (home)
            return strchr(home + 1, '/') + 1;
    }
    return text_after(path, "<frozen ") ? path : NULL;
}

static const char *line_in(struct arena *arena, const char *path, uint64_t line)
{
    const char *installed = installed_path(path);
    const char *slash = strrchr(path, '/');
    const char *own = slash ? slash + 1 : path;
    return arena_printf(arena, "%s:%llu", installed ? installed : own, (unsigned long long)line);
}

static const char *from_frames(struct arena *arena, struct proto index, uint64_t id)
{
    const char *innermost = NULL;
    for (int depth = 0; depth < MAX_FRAMES; depth++) {
        struct proto frame = entry(index, INDEX_FRAMES, id);
        struct proto at = entry(index, INDEX_LOCATIONS, proto_first(frame, FRAME_LOCATION).value);
        const char *path =
            text_of(arena, entry(index, INDEX_FILES, proto_first(at, LOCATION_FILE).value));
        if (!*path)
            break;
        const char *line = line_in(arena, path, proto_first(at, LOCATION_LINE).value);
        if (!installed_path(path))
            return innermost ? arena_printf(arena, "%s, in %s", line, innermost) : line;
        innermost = innermost ? innermost : line;
        id = proto_first(frame, FRAME_PARENT).value;
    }
    return innermost;
}

const char *origin_of(struct arena *arena, const struct hlo_module *module,
                      const struct hlo_instruction *instruction)
{
    struct proto metadata = proto_first(instruction->message, INSTRUCTION_METADATA).bytes;
    const char *name = text_of(arena, proto_first(metadata, METADATA_NAME).bytes);
    const char *path = text_of(arena, proto_first(metadata, METADATA_FILE).bytes);
    const char *line = from_frames(arena, proto_first(module->message, MODULE_FRAMES).bytes,
                                   proto_first(metadata, METADATA_FRAME).value);
    if (!line && *path)
        line = line_in(arena, path, proto_first(metadata, METADATA_LINE).value);
    if (line)
        return line;
    if (instruction->op == HLO_PARAMETER && !*name)
        return arena_printf(arena, "argument %llu", (unsigned long long)instruction->number);
    return name;
}

uint64_t origin_key(const struct hlo_instruction *instruction)
{
    struct proto metadata = proto_first(instruction->message, INSTRUCTION_METADATA).bytes;
    struct proto path = proto_first(metadata, METADATA_FILE).bytes;
    uint64_t frame = proto_first(metadata, METADATA_FRAME).value;
    uint64_t line = proto_first(metadata, METADATA_LINE).value;
    return hash_bytes(HASH_START, path.at, path.left) ^ (frame << 32 | line);
}
