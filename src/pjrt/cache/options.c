/* TorchTPU writes the maps in a CompileOptionsProto in an order that differs between processes. */
#include "pjrt/cache/entry.h"

#include "base/compiler.h"
#include "base/protobuf.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUILD_OPTIONS = 3,
    OPTION_OVERRIDES = 7,
    DEBUG_OPTIONS = 3, /* of the build options; the next two are its own */
    LATENCY_ESTIMATOR_OPTIONS = 357,
    BACKEND_OPTIONS = 500,
    MAX_MAP_ENTRIES = 256,
};

static int compare_entries(const void *first, const void *second)
{
    const struct proto *a = first;
    const struct proto *b = second;
    if (a->left != b->left)
        return a->left < b->left ? -1 : 1;
    return memcmp(a->at, b->at, a->left);
}

/* Sorts the first run of entries with that number, and stores them where they lie in `copy`. */
static void sort_map(struct proto message, unsigned number, const unsigned char *original,
                     char *copy)
{
    struct proto entries[MAX_MAP_ENTRIES];
    size_t count = 0;
    struct proto_field field;
    for (const unsigned char *start = message.at;
         count < COUNT_OF(entries) && proto_take(&message, &field); start = message.at) {
        if (field.number == number)
            entries[count++] = (struct proto){start, (size_t)(message.at - start)};
        else if (count > 0)
            break;
    }
    if (count == 0)
        return;
    char *place = copy + (entries->at - original);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++)
        place = mempcpy(place, entries[i].at, entries[i].left);
}

void options_append_sorted(struct buf *key, const char *bytes, size_t size)
{
    buf_append(key, bytes, size);
    if (key->failed || size == 0)
        return;
    char *copy = key->data + key->size - size;
    struct proto options = {(const unsigned char *)bytes, size};
    struct proto debug =
        proto_first(proto_first(options, BUILD_OPTIONS).bytes, DEBUG_OPTIONS).bytes;
    sort_map(options, OPTION_OVERRIDES, options.at, copy);
    sort_map(debug, LATENCY_ESTIMATOR_OPTIONS, options.at, copy);
    sort_map(debug, BACKEND_OPTIONS, options.at, copy);
}
