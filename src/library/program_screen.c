/* Refuses a user's module that a plugin would misread, or abort on: libtpu does for an input whose
 * shape has no bound. */
#include "library/program.h"

#include <stdlib.h>
#include <string.h>

/* The number that a module's text gives one of its attributes, or else 1. */
static int declared_count(const char *code, size_t size, const char *attribute)
{
    const char *found = memmem(code, size, attribute, strlen(attribute));
    if (!found)
        return 1;
    const char *after = found + strlen(attribute);
    size_t left = (size_t)(code + size - after);
    char rest[32] = "";
    memcpy(rest, after, left < sizeof rest ? left : sizeof rest - 1);
    const char *equals = rest + strspn(rest, "\" \t\r\n");
    long count = *equals == '=' ? strtol(equals + 1, NULL, 10) : 1;
    return count > 1 && count <= INT32_MAX ? (int)count : 1;
}

/* XLA would take our options' word over the module's, and run it whole on each device. */
static slicerun_error *check_one_device(const char *code, size_t size, int ranks)
{
    int partitions = declared_count(code, size, "mhlo.num_partitions");
    int replicas = declared_count(code, size, "mhlo.num_replicas");
    if (partitions == 1 && (replicas == 1 || replicas == ranks))
        return NULL;
    return errors_invalid("the program was made for %d partition(s) and %d replica(s); export it "
                          "for one device, and each will run a copy",
                          partitions, replicas);
}

/* Looks for a type such as tensor<8x?xf32>. A bound would follow after a comma. */
static bool has_unbounded_axis(const char *code, size_t size)
{
    static const char TYPE[] = "tensor<";
    const char *end = code + size;
    for (const char *at = code; (at = memmem(at, (size_t)(end - at), TYPE, strlen(TYPE)));) {
        bool is_dynamic = false;
        for (; at < end && *at != '>' && *at != ','; at++)
            is_dynamic |= *at == '?';
        if (is_dynamic && at < end && *at == '>')
            return true;
    }
    return false;
}

slicerun_error *program_screen(const char *code, size_t size, int ranks)
{
    /* Bytecode's types cannot be read here, but JAX calls this wherever a shape is symbolic. */
    static const char SYMBOLIC[] = "shape_assertion";
    static const char BYTECODE[] = "ML\xEFR";
    bool is_bytecode = size >= strlen(BYTECODE) && memcmp(code, BYTECODE, strlen(BYTECODE)) == 0;
    if (is_bytecode ? memmem(code, size, SYMBOLIC, strlen(SYMBOLIC)) != NULL
                    : has_unbounded_axis(code, size))
        return errors_invalid("the program has a dynamic shape; export it for fixed shapes");
    return is_bytecode ? NULL : check_one_device(code, size, ranks);
}
