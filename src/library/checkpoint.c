#include "library/checkpoint.h"

#include "base/text.h"
#include "library/optimizer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VERSION_KEY "slicerun_checkpoint"
#define VERSION "1"
#define CHECKSUM "%016" PRIx64

/* FNV-1a, a word at a time. */
uint64_t checkpoint_hash(const void *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x100000001b3);
    }
    return hash;
}

uint64_t checkpoint_hash_progress(const struct progress *progress)
{
    const slicerun_position *position = &progress->position;
    uint64_t numbers[] = {progress->updates, position->epoch, position->samples, position->seed};
    uint32_t words[2 * COUNT_OF(numbers)];
    memcpy(words, numbers, sizeof words);
    return checkpoint_hash(words, sizeof words);
}

slicerun_error *checkpoint_check_sum(const struct weights_file *file, uint64_t checksum)
{
    char found[17];
    snprintf(found, sizeof found, CHECKSUM, checksum);
    const char *written = weights_file_metadata(file, "checksum");
    if (written && !text_equal(written, found))
        return errors_invalid("it is damaged: its contents do not match its checksum");
    return NULL;
}

/* A name has no control characters. */
static void put_variable(struct buf *out, const struct variable *variable, size_t *offset)
{
    buf_puts(out, ",\"");
    for (const char *c = buf_text(&variable->name); *c; c++)
        buf_printf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    buf_puts(out, "\":{\"dtype\":\"F32\",\"shape\":[");
    for (int axis = 0; axis < variable->shape.axes; axis++)
        buf_printf(out, "%s%" PRId64, axis ? "," : "", variable->shape.sizes[axis]);
    size_t begin = *offset;
    *offset += slicerun_shape_bytes(&variable->shape);
    buf_printf(out, "],\"data_offsets\":[%zu,%zu]}", begin, *offset);
}

static void put_number(struct buf *out, const char *key, uint64_t number)
{
    buf_printf(out, ",\"%s\":\"%" PRIu64 "\"", key, number);
}

void checkpoint_write_header(struct buf *out, const slicerun_trainer *trainer,
                             const struct progress *progress, uint64_t checksum)
{
    SCOPED_BUF json = {0};
    buf_puts(&json, "{\"" SAFETENSORS_METADATA "\":{\"" VERSION_KEY "\":\"" VERSION "\"");
    buf_printf(&json, ",\"optimizer\":\"%s\"", optimizer_of(&trainer->options)->name);
    put_number(&json, "updates", progress->updates);
    if (progress->has_position) {
        put_number(&json, "epoch", progress->position.epoch);
        put_number(&json, "samples", progress->position.samples);
        put_number(&json, "seed", progress->position.seed);
    }
    buf_printf(&json, ",\"checksum\":\"" CHECKSUM "\"}", checksum);
    size_t offset = 0;
    for (size_t i = 0; i < trainer->variable_count; i++)
        put_variable(&json, &trainer->variables[i], &offset);
    buf_putc(&json, '}');
    buf_printf(&json, "%*s", (int)(-json.size % SAFETENSORS_PREFIX), ""); /* aligns the data */

    for (int i = 0; i < SAFETENSORS_PREFIX; i++)
        buf_putc(out, (char)(json.size >> (8 * i)));
    buf_append(out, buf_text(&json), json.size);
    out->failed |= json.failed;
}

static slicerun_error *read_number(const struct weights_file *file, const char *key,
                                   uint64_t *number)
{
    const char *text = weights_file_metadata(file, key);
    bool is_number = !text_is_empty(text);
    for (*number = 0; is_number && *text; text++) {
        is_number = *text >= '0' && *text <= '9' && !__builtin_mul_overflow(*number, 10, number) &&
                    !__builtin_add_overflow(*number, *text - '0', number);
    }
    return is_number ? NULL : errors_invalid("it is damaged: it has no number for `%s`", key);
}

static slicerun_error *check_kind(const struct weights_file *file, const slicerun_trainer *trainer)
{
    const char *version = weights_file_metadata(file, VERSION_KEY);
    if (!version)
        return errors_invalid("it is no checkpoint; to start from its weights, use weights_file");
    if (!text_equal(version, VERSION)) {
        return errors_create(SLICERUN_UNSUPPORTED,
                             "it has format %s, and this libslicerun reads only " VERSION,
                             document_quoted(version).text);
    }
    const char *theirs = weights_file_metadata(file, "optimizer");
    const char *ours = optimizer_of(&trainer->options)->name;
    if (!text_equal(theirs, ours)) {
        return errors_invalid("its optimizer is %s, not %s; to take only its weights, use "
                              "weights_file",
                              document_quoted(theirs ? theirs : "unnamed").text, ours);
    }
    return NULL;
}

slicerun_error *checkpoint_read_header(const struct weights_file *file,
                                       const slicerun_trainer *trainer, struct progress *progress)
{
    TRY(check_kind(file, trainer));
    for (size_t i = 0; i < trainer->variable_count; i++)
        TRY(weights_file_check(file, &trainer->variables[i]));
    if (file->header.tensors.count != trainer->variable_count) {
        return errors_invalid("it is of another model: it has %zu tensors, not %zu",
                              file->header.tensors.count, trainer->variable_count);
    }
    TRY(read_number(file, "updates", &progress->updates));
    if (progress->updates > INT64_MAX)
        return errors_invalid("it is damaged: it has too many updates to be real");
    progress->has_position = weights_file_metadata(file, "epoch") != NULL;
    if (!progress->has_position)
        return NULL;
    TRY(read_number(file, "epoch", &progress->position.epoch));
    TRY(read_number(file, "samples", &progress->position.samples));
    return read_number(file, "seed", &progress->position.seed);
}
