/* The call that python/slicerun/_executor/detour.py puts in the place of a collective.
 *
 * Its operands start with a link, the replica and the partition. Its results end with the next
 * link, which only orders the calls. Its one attribute holds these fields of wire.h:
 *
 *     u32 partitions, bytes: the rank of each replica's partitions, list of bytes: groups of ranks,
 *     list of parts, with the fields that read_part takes */
#include "pjrt/abi.h"
#include "virtual/executor/exports.h"
#include "virtual/executor/gate.h"
#include "wire/wire.h"

#include <stdlib.h>
#include <string.h>

enum { LINK, REPLICA, PARTITION, FIRST_OPERAND };

static struct ffi_string read_string(struct frame *site)
{
    struct ffi_string string;
    string.data = frame_bytes(site, &string.size);
    return string;
}

static int read_rank(struct frame *site, struct ffi_buffer *const *operands)
{
    size_t partitions = frame_u32(site);
    const uint32_t *replica = operands[REPLICA]->data;
    const uint32_t *partition = operands[PARTITION]->data;
    return (uint8_t)read_string(site).data[*replica * partitions + *partition];
}

/* Empty if the rank takes no part. */
static struct ffi_string read_group(struct frame *site, int rank)
{
    struct ffi_string own = {0};
    for (size_t left = frame_u32(site); left > 0; left--) {
        struct ffi_string group = read_string(site);
        if (memchr(group.data, rank, group.size))
            own = group;
    }
    return own;
}

static void read_part(struct frame *site, struct part *part)
{
    part->key = frame_u64(site);
    part->layout = frame_u64(site);
    part->kernel = frame_u32(site);
    part->rows = frame_u64(site);
    part->operand_bytes = frame_u64(site);
    part->result_bytes = frame_u64(site);
    part->operand_count = frame_u32(site);
    part->result_count = frame_u32(site);
    part->description = read_string(site);
}

static void read_parts(struct frame *site, const struct ffi_call *call, struct part *parts,
                       size_t count)
{
    struct ffi_buffer **operands = call->operands.items + FIRST_OPERAND;
    struct ffi_buffer **results = call->results.items;
    for (struct part *part = parts; part < parts + count; part++) {
        read_part(site, part);
        part->operands = operands;
        part->results = results;
        operands += part->operand_count;
        results += part->result_count;
    }
}

static void clear_results(const struct part *parts, size_t count)
{
    for (const struct part *part = parts; part < parts + count; part++) {
        for (size_t i = 0; i < part->result_count && part->result_bytes > 0; i++)
            memset(part->results[i]->data, 0, part->result_bytes);
    }
}

static void *new_error(const struct ffi_call *call, int code, const char *message)
{
    struct ffi_new_error error = {{.size = sizeof error}, message, code};
    return call->api->create_error(&error);
}

void *executor_collective(struct ffi_call *call)
{
    const struct ffi_metadata_request *request = call->header.extensions;
    if (request && request->type == FFI_METADATA) {
        request->metadata->version =
            (struct ffi_version){{.size = sizeof(struct ffi_version)}, FFI_MAJOR, FFI_MINOR};
        request->metadata->traits = 0;
        return NULL;
    }

    const struct ffi_string *attribute = call->attributes.values[0];
    struct frame site = {.next = attribute->data, .left = attribute->size};
    int rank = read_rank(&site, call->operands.items);
    struct ffi_string group = read_group(&site, rank);
    size_t count = frame_u32(&site);
    struct part *parts = calloc(count, sizeof *parts);
    if (!parts)
        return new_error(call, PJRT_Error_Code_RESOURCE_EXHAUSTED, "Out of memory.");
    read_parts(&site, call, parts, count);

    const struct halt *halt = NULL;
    if (group.size > 0)
        halt = gate_meet(rank, group, parts, count);
    else
        clear_results(parts, count);
    free(parts);
    return halt ? new_error(call, halt->code, halt->message) : NULL;
}
