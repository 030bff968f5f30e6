#include "virtual/plugin/program.h"

#include "pjrt/failure.h"
#include "pjrt/value.h"
#include "virtual/plugin/event.h"
#include "virtual/plugin/rehearsal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A serialized executable is this tag, the program's source and the executor's machine code. With
 * the source, a framework's cache stays valid across executors and machines. */
#define SERIALIZED_TAG "slicerun virtual TPU executable, version 2"

struct question {
    struct request request;
    struct buf *answer;
};

static void put_source(struct buf *out, struct program_source source)
{
    wire_put_string(out, source.format);
    wire_put_bytes(out, source.code.data, source.code.size);
    wire_put_bytes(out, source.options.data, source.options.size);
}

static struct bytes read_bytes(struct frame *frame)
{
    struct bytes bytes;
    bytes.data = frame_bytes(frame, &bytes.size);
    return bytes;
}

/* False if the tag is another's. */
static bool read_source(struct frame *frame, struct program_source *source)
{
    const char *tag = frame_string(frame);
    source->format = frame_string(frame);
    source->code = read_bytes(frame);
    source->options = read_bytes(frame);
    return strcmp(tag, SERIALIZED_TAG) == 0;
}

PJRT_Error *program_parse_source(struct bytes serialized, struct program_source *source)
{
    struct frame frame = {.next = serialized.data, .left = serialized.size};
    bool is_ours = read_source(&frame, source);
    source->compiled = read_bytes(&frame);
    if (frame.malformed || !is_ours) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "This executable was not saved by the virtual TPU.");
    }
    return NULL;
}

static bool keep_answer(struct request *request, UNUSED struct link *link, struct frame *frame)
{
    buf_append(((struct question *)request)->answer, frame->next, frame->left);
    return true;
}

/* A request whose answer is appended to `answer`. NULL without memory. */
static struct request *new_question(struct link *link, struct buf *answer)
{
    struct question *question = link_new_request(link, sizeof *question);
    if (!question)
        return NULL;
    question->request.receive = keep_answer;
    question->answer = answer;
    return &question->request;
}

static PJRT_Error *await_answer(struct link *link, struct request *request, const struct buf *frame)
{
    PJRT_Event *done = link_request(link, request, frame);
    PJRT_Error *error = event_wait(done);
    event_release(done);
    return error;
}

static PJRT_Error *ask_executor(PJRT_Executable *program, struct bytes compiled)
{
    struct link *link = program->client->link;
    struct request *request = new_question(link, &program->answer);
    if (!request)
        return failure_out_of_memory();
    program->id = request->id;

    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_COMPILE);
    wire_put_u64(&frame, program->id);
    put_source(&frame, program->source);
    wire_put_bytes(&frame, compiled.data ? compiled.data : "", compiled.size);
    wire_end(&frame, start);
    return await_answer(link, request, &frame);
}

PJRT_Error *program_save(const PJRT_Executable *program, struct buf *out)
{
    struct link *link = program->client->link;
    struct request *request = new_question(link, out);
    if (!request)
        return failure_out_of_memory();
    buf_append(out, program->serialized.data, program->serialized.size);

    SCOPED_BUF frame = {0};
    size_t start = wire_begin(&frame, TPU_SAVE);
    wire_put_u64(&frame, request->id);
    wire_put_u64(&frame, program->id);
    wire_end(&frame, start);
    /* torch_xla ends the job over an error here, and the source alone is a valid entry. */
    PJRT_Error *error = await_answer(link, request, &frame);
    if (error)
        wire_put_bytes(out, "", 0);
    failure_destroy(error);
    return out->failed ? failure_out_of_memory() : NULL;
}

/* A list of u32 device id, replica by replica. */
static void read_devices(PJRT_Executable *program, struct frame *frame)
{
    PJRT_Client *client = program->client;
    size_t count = frame_count(frame, sizeof(uint32_t));
    frame->malformed |= count > client->device_count || program->partitions == 0;
    for (size_t i = 0; i < count && !frame->malformed; i++) {
        uint32_t id = frame_u32(frame);
        if (id >= client->device_count || client->devices[id].local_index == NOT_LOCAL)
            continue;
        program->devices[program->device_count] = &client->devices[id];
        program->logical_ids[program->device_count++] =
            (PJRT_LogicalDeviceIds){(int)(i / program->partitions), (int)(i % program->partitions)};
    }
}

/* A list of u32: whether each parameter is donated. */
static bool read_parameters(PJRT_Executable *program, struct frame *frame)
{
    program->parameter_count = frame_count(frame, sizeof(uint32_t));
    program->is_donated = calloc(program->parameter_count + 1, sizeof *program->is_donated);
    for (size_t i = 0; program->is_donated && i < program->parameter_count; i++)
        program->is_donated[i] = frame_u32(frame) != 0;
    return program->is_donated;
}

/* A list of (string name, u32 bits of a float). */
static bool read_costs(PJRT_Executable *program, struct frame *frame)
{
    program->cost_count = frame_count(frame, sizeof(uint64_t));
    program->costs = calloc(program->cost_count + 1, sizeof *program->costs);
    for (size_t i = 0; program->costs && i < program->cost_count; i++) {
        const char *name = frame_string(frame);
        union {
            uint32_t bits;
            float value;
        } cost = {.bits = frame_u32(frame)};
        program->costs[i] = value_float(name, cost.value);
    }
    return program->costs;
}

/* A list of (u32 memory kind, string layout, shape, u64 dynamic axes). */
static bool read_outputs(struct program_outputs *outputs, struct frame *frame)
{
    size_t count = outputs->count = frame_count(frame, 3 * sizeof(uint32_t));
    outputs->types = calloc(count + 1, sizeof *outputs->types);
    outputs->ranks = calloc(count + 1, sizeof *outputs->ranks);
    outputs->sizes = calloc(frame->left / sizeof(uint64_t) + 1, sizeof *outputs->sizes);
    outputs->layouts = (const char **)calloc(count + 1, sizeof *outputs->layouts);
    outputs->dynamic_axes = calloc(count + 1, sizeof *outputs->dynamic_axes);
    outputs->memories = calloc(count + 1, sizeof *outputs->memories);
    outputs->memory_names = (const char **)calloc(count + 1, sizeof *outputs->memory_names);
    outputs->memory_name_sizes = calloc(count + 1, sizeof *outputs->memory_name_sizes);
    if (!outputs->types || !outputs->ranks || !outputs->sizes || !outputs->memories ||
        !outputs->layouts || !outputs->dynamic_axes || !outputs->memory_names ||
        !outputs->memory_name_sizes)
        return false;

    int64_t *sizes = outputs->sizes;
    for (size_t i = 0; i < count; i++) {
        outputs->memories[i] = frame_u32(frame) % MEMORY_KIND_COUNT;
        outputs->memory_names[i] = MEMORY_KIND_NAMES[outputs->memories[i]];
        outputs->memory_name_sizes[i] = strlen(outputs->memory_names[i]);
        outputs->layouts[i] = frame_string(frame);
        outputs->types[i] = frame_u32(frame);
        size_t rank = outputs->ranks[i] = frame_count(frame, sizeof(uint64_t));
        for (size_t axis = 0; axis < rank; axis++)
            sizes[axis] = (int64_t)frame_u64(frame);
        frame->malformed |= !array_is_valid((struct array_shape){outputs->types[i], rank, sizes});
        sizes += rank;
        outputs->dynamic_axes[i] = frame_u64(frame);
    }
    return true;
}

static PJRT_Error *read_answer(PJRT_Executable *program)
{
    struct frame frame = {.next = program->answer.data, .left = program->answer.size};
    program->name = frame_string(&frame);
    program->fingerprint = frame_string(&frame);
    program->optimized = read_bytes(&frame);
    program->bytes.code = (int64_t)frame_u64(&frame);
    program->bytes.arguments = (int64_t)frame_u64(&frame);
    program->bytes.outputs = (int64_t)frame_u64(&frame);
    program->bytes.aliased = (int64_t)frame_u64(&frame);
    program->bytes.temporary = (int64_t)frame_u64(&frame);
    program->host_bytes.arguments = (int64_t)frame_u64(&frame);
    program->host_bytes.outputs = (int64_t)frame_u64(&frame);
    program->host_bytes.aliased = (int64_t)frame_u64(&frame);
    if (program->answer.failed || !read_parameters(program, &frame) ||
        !read_outputs(&program->outputs, &frame) || !read_costs(program, &frame))
        return failure_out_of_memory();

    program->inspections = read_bytes(&frame);
    program->replicas = frame_u32(&frame);
    program->partitions = frame_u32(&frame);
    program->assignment = read_bytes(&frame);
    read_devices(program, &frame);
    if (frame.malformed)
        return failure_create(PJRT_Error_Code_INTERNAL, "The executor sent a broken program.");
    return NULL;
}

struct program_source program_source_of(const PJRT_Program *program, struct bytes options,
                                        char format[PROGRAM_FORMAT_SIZE])
{
    snprintf(format, PROGRAM_FORMAT_SIZE, "%.*s", (int)program->format_size, program->format);
    return (struct program_source){
        .format = format, .code = {program->code, program->code_size}, .options = options};
}

PJRT_Error *program_compile(PJRT_Client *client, struct program_source source,
                            PJRT_Executable **program)
{
    PJRT_Executable *created = calloc(1, sizeof *created);
    if (!created)
        return failure_out_of_memory();
    created->references = 1;
    created->client = client;
    wire_put_string(&created->serialized, SERIALIZED_TAG);
    put_source(&created->serialized, source);

    struct frame copy = {.next = created->serialized.data, .left = created->serialized.size};
    PJRT_Error *error = created->serialized.failed || !read_source(&copy, &created->source)
                            ? failure_out_of_memory()
                            : ask_executor(created, source.compiled);
    if (!error)
        error = read_answer(created);
    if (!error)
        rehearsal_note_compile(created);
    if (!error && !client->local_devices[0]->hbm.may_overflow) {
        error = hbm_check_program(client->hbm_limit, program_buffer_bytes(created),
                                  created->bytes.temporary);
    }
    if (error)
        program_release(created);
    else
        *program = created;
    return error;
}

int64_t program_buffer_bytes(const PJRT_Executable *program)
{
    return program->bytes.arguments + program->bytes.outputs - program->bytes.aliased;
}

PJRT_Executable *program_retain(PJRT_Executable *program)
{
    program->references++;
    return program;
}

void program_release(PJRT_Executable *program)
{
    if (!program || --program->references > 0)
        return;
    link_free_handle(program->client->link, program->id, program->serialized.size);
    buf_free(&program->serialized);
    buf_free(&program->answer);
    free(program->is_donated);
    free(program->costs);
    free(program->outputs.types);
    free(program->outputs.ranks);
    free(program->outputs.dynamic_axes);
    free(program->outputs.sizes);
    free((void *)program->outputs.layouts);
    free(program->outputs.memories);
    free((void *)program->outputs.memory_names);
    free(program->outputs.memory_name_sizes);
    free(program);
}
