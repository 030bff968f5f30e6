#include "config/emit.h"

#include "base/escape.h"
#include "base/text.h"
#include "config/node.h"

#include <string.h>
#include <yaml.h>

static int append_bytes(void *out, unsigned char *bytes, size_t size)
{
    buf_append(out, bytes, size);
    return 1;
}

static bool put_scalar(yaml_emitter_t *emitter, const struct node *node)
{
    const char *text = node->text ? node->text : "null";
    bool is_plain = node->is_plain || !node->text || node_text(text).is_plain;
    yaml_scalar_style_t style =
        is_plain ? YAML_PLAIN_SCALAR_STYLE : YAML_SINGLE_QUOTED_SCALAR_STYLE;
    if (strchr(text, '\n'))
        style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    yaml_event_t event;
    return yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, (int)strlen(text),
                                        is_plain, true, style) &&
           yaml_emitter_emit(emitter, &event);
}

static bool put_mark(yaml_emitter_t *emitter, yaml_event_t event)
{
    return yaml_emitter_emit(emitter, &event);
}

static bool put_node(yaml_emitter_t *emitter, const struct node *node)
{
    if (node->kind == NODE_SCALAR || node->kind == NODE_NULL)
        return put_scalar(emitter, node);
    bool is_map = node->kind == NODE_MAP;
    bool ok = put_mark(emitter, (yaml_event_t){.type = is_map ? YAML_MAPPING_START_EVENT
                                                              : YAML_SEQUENCE_START_EVENT});
    for (size_t i = 0; ok && i < node->count; i++)
        ok = put_node(emitter, &node->children[i]);
    return ok && put_mark(emitter, (yaml_event_t){.type = is_map ? YAML_MAPPING_END_EVENT
                                                                 : YAML_SEQUENCE_END_EVENT});
}

void emit_yaml(struct buf *out, const struct node *node)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        or_abort(NULL);
    yaml_emitter_set_output(&emitter, append_bytes, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_event_t start = {.type = YAML_DOCUMENT_START_EVENT, .data.document_start.implicit = true};
    yaml_event_t end = {.type = YAML_DOCUMENT_END_EVENT, .data.document_end.implicit = true};
    out->failed |=
        !(put_mark(&emitter, (yaml_event_t){.type = YAML_STREAM_START_EVENT}) &&
          put_mark(&emitter, start) && put_node(&emitter, node) && put_mark(&emitter, end));
    yaml_emitter_delete(&emitter);
}

/* Skips `prefix` and the digits after it, if there are any. */
static const char *skip_digits(const char *text, size_t prefix)
{
    size_t count = strspn(text + prefix, "0123456789");
    return count > 0 ? text + prefix + count : text;
}

/* As Python's json module has them, which is JSON's and three more. */
static bool is_json_number(const char *text)
{
    const char *start = text + (*text == '-');
    const char *end = *start == '0' ? start + 1 : skip_digits(start, 0);
    if (end == start)
        return text_equal(start, "Infinity") || text_equal(text, "NaN");
    if (*end == '.')
        end = skip_digits(end, 1);
    if (*end == 'e' || *end == 'E')
        end = skip_digits(end, end[1] == '+' || end[1] == '-' ? 2 : 1);
    return !*end;
}

static void append_json(struct buf *out, const struct node *node, int indent);

static void append_json_children(struct buf *out, const struct node *node, int indent)
{
    bool is_map = node->kind == NODE_MAP;
    buf_putc(out, is_map ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        buf_printf(out, "%s\n%*s", i > 0 ? "," : "", indent + 2, "");
        if (is_map) {
            const char *key = node->children[i++].text;
            escape_json(out, key ? key : "null");
            buf_puts(out, ": ");
        }
        append_json(out, &node->children[i], indent + 2);
    }
    if (node->count > 0)
        buf_printf(out, "\n%*s", indent, "");
    buf_putc(out, is_map ? '}' : ']');
}

static void append_json(struct buf *out, const struct node *node, int indent)
{
    bool flag;
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        append_json_children(out, node, indent);
    else if (node_is_bool(node, &flag))
        buf_puts(out, flag ? "true" : "false");
    else if (node->is_plain && is_json_number(node->text))
        buf_puts(out, node->text);
    else
        escape_json(out, node->text);
}

void emit_json(struct buf *out, const struct node *node)
{
    append_json(out, node, 0);
    buf_putc(out, '\n');
}
