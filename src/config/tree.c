#include "config/tree.h"

#include "base/text.h"

#include <string.h>
#include <yaml.h>

struct weight {
    size_t nodes;
    size_t text;
};

struct anchor {
    const char *name;
    struct node node;
    struct weight weight;
};

struct reader {
    struct arena *arena;
    const char *path;
    const char *text;
    size_t size;
    struct error *err;
    yaml_parser_t parser;
    yaml_event_t event; /* the latest one */
    struct anchor *anchors;
    size_t anchor_count;
    struct weight weight; /* of all that has been read */
    int alias_count;
};

static void reader_close(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

static int line_of(yaml_mark_t mark)
{
    return (int)mark.line + 1;
}

static int refuse_bytes(const struct reader *reader)
{
    int line = 1;
    for (size_t i = 0; i < reader->parser.problem_offset; i++)
        line += reader->text[i] == '\n';
    error_usage(reader->err, "%s:%d: this is binary data, or text in an unknown encoding (%s)",
                reader->path, line, reader->parser.problem);
    return error_hint(reader->err, "a config is YAML or JSON text; save it as UTF-8");
}

/* These come with text that was pasted from a web page or a chat. */
static const char *syntax_hint(const struct reader *reader)
{
    static const char *const SIGNS[][2] = {
        {"\xC2\xA0", "the file holds no-break spaces; replace them with spaces"},
        {"```", "remove the ``` lines, which are Markdown's"},
    };
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (memmem(reader->text, reader->size, SIGNS[i][0], strlen(SIGNS[i][0])))
            return SIGNS[i][1];
    }
    return "write one `key: value` a line, indent with spaces, start comments with # and not //, "
           "and close every quote and bracket";
}

static int refuse_syntax(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    int line = line_of(parser->problem_mark);
    const char *context = "";
    /* An unclosed quote or bracket is noticed late; the context says where it was opened. */
    if (parser->context)
        context = arena_printf(reader->arena, " (%s from line %d)", parser->context,
                               line_of(parser->context_mark));
    error_usage(reader->err, "%s:%d: not valid YAML or JSON: %s%s", reader->path, line,
                parser->problem, context);
    return error_hint(reader->err, "%s", syntax_hint(reader));
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return 0;
    if (reader->parser.error == YAML_MEMORY_ERROR)
        or_abort(NULL);
    return reader->parser.error == YAML_READER_ERROR ? refuse_bytes(reader) : refuse_syntax(reader);
}

static int refuse(const struct reader *reader, const char *what, const char *hint)
{
    error_usage(reader->err, "%s:%d: %s", reader->path, line_of(reader->event.start_mark), what);
    return error_hint(reader->err, "%s", hint);
}

static int refuse_excess(const struct reader *reader, int limit, const char *unit)
{
    return refuse(reader, arena_printf(reader->arena, "more than the limit of %d %s", limit, unit),
                  "check that this file is an Accelerate config");
}

static int add_weight(struct reader *reader, struct weight more)
{
    reader->weight.nodes += more.nodes;
    reader->weight.text += more.text;
    bool has_aliases = reader->alias_count > 0;
    if (reader->weight.nodes > TREE_MAX_NODES)
        return refuse_excess(reader, TREE_MAX_NODES,
                             has_aliases ? "keys and values, once aliases are expanded"
                                         : "keys and values");
    if (reader->weight.text > TREE_MAX_TEXT)
        return refuse_excess(reader, TREE_MAX_TEXT, "bytes of text, once aliases are expanded");
    return 0;
}

static void end_here(const struct reader *reader, struct node *node)
{
    node->end_line = line_of(reader->event.end_mark);
    node->end_column = (int)reader->event.end_mark.column;
}

static int read_scalar(struct reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "a value holds a NUL character", "remove it");
    bool is_null = reader->event.data.scalar.plain_implicit &&
                   strings_contain(STRINGS("", "~", "null", "Null", "NULL"), text);
    if (!is_null) {
        node->kind = NODE_SCALAR;
        node->text = arena_strdup(reader->arena, text);
        node->is_plain = reader->event.data.scalar.plain_implicit ||
                         strings_contain(STRINGS(YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG),
                                         (const char *)reader->event.data.scalar.tag);
    }
    end_here(reader, node);
    return add_weight(reader, (struct weight){1, strlen(text)});
}

/* An anchor counts only once its node is complete, which rules out cycles. */
static int read_alias(struct reader *reader, struct node *node)
{
    if (++reader->alias_count > TREE_MAX_ALIASES)
        return refuse_excess(reader, TREE_MAX_ALIASES, "aliases");
    const char *name = (const char *)reader->event.data.alias.anchor;
    for (size_t i = reader->anchor_count; i-- > 0;) {
        if (text_equal(reader->anchors[i].name, name)) {
            *node = reader->anchors[i].node;
            node->line = line_of(reader->event.start_mark);
            end_here(reader, node);
            return add_weight(reader, reader->anchors[i].weight);
        }
    }
    return refuse(
        reader, arena_printf(reader->arena, "the alias '*%.60s' refers to no earlier value", name),
        "put quotes around a value that starts with `*`");
}

static const char *copy_anchor_name(const struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *name = NULL;
    if (event->type == YAML_SCALAR_EVENT)
        name = event->data.scalar.anchor;
    else if (event->type == YAML_SEQUENCE_START_EVENT)
        name = event->data.sequence_start.anchor;
    else if (event->type == YAML_MAPPING_START_EVENT)
        name = event->data.mapping_start.anchor;
    return name ? arena_strdup(reader->arena, (const char *)name) : NULL;
}

static int read_node(struct reader *reader, int depth, struct node *node);

/* With no closing bracket, the end is noticed only at the next key, past any comments. */
static void end_children(const struct reader *reader, struct node *node)
{
    end_here(reader, node);
    if (node->count > 0 && reader->event.start_mark.index == reader->event.end_mark.index) {
        node->end_line = node->children[node->count - 1].end_line;
        node->end_column = node->children[node->count - 1].end_column;
    }
}

static int read_children(struct reader *reader, int depth, struct node *node)
{
    if (depth >= TREE_MAX_DEPTH)
        return refuse_excess(reader, TREE_MAX_DEPTH, "levels of nesting");
    node->kind = reader->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
    if (add_weight(reader, (struct weight){.nodes = 1}) < 0)
        return -1;
    while (advance(reader) == 0) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT) {
            end_children(reader, node);
            return 0;
        }
        node->children = arena_grow(reader->arena, node->children, node->count, sizeof *node);
        if (read_node(reader, depth + 1, &node->children[node->count++]) < 0)
            break;
    }
    return -1;
}

/* Reads the node that starts at the latest event. */
static int read_node(struct reader *reader, int depth, struct node *node)
{
    *node = (struct node){.line = line_of(reader->event.start_mark)};
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, node);

    struct weight before = reader->weight;
    const char *anchor = copy_anchor_name(reader);
    bool is_scalar = reader->event.type == YAML_SCALAR_EVENT;
    if ((is_scalar ? read_scalar(reader, node) : read_children(reader, depth, node)) < 0)
        return -1;
    if (anchor) {
        reader->anchors = arena_grow(reader->arena, reader->anchors, reader->anchor_count,
                                     sizeof *reader->anchors);
        reader->anchors[reader->anchor_count++] = (struct anchor){
            anchor,
            *node,
            {reader->weight.nodes - before.nodes, reader->weight.text - before.text}};
    }
    return 0;
}

/* A stray `---` makes an empty document, which does no harm. */
static int read_document(struct reader *reader, struct node *root)
{
    int line = line_of(reader->event.start_mark);
    struct node node;
    if (advance(reader) < 0 || read_node(reader, 0, &node) < 0)
        return -1;
    if (node.kind == NODE_NULL)
        return 0;
    if (root->kind != NODE_NULL) {
        error_usage(reader->err, "%s:%d: a second YAML document starts here", reader->path, line);
        return error_hint(reader->err, "keep one config in each file");
    }
    *root = node;
    return 0;
}

int tree_parse(struct arena *arena, const char *path, const char *text, size_t size,
               struct node *root, struct error *err)
{
    /* What is not text goes to libyaml as it is, which finds the line at fault. */
    const char *decoded = source_decode(arena, text, size);
    if (decoded) {
        text = decoded;
        size = strlen(decoded);
    }
    SCOPED(reader_close)
    struct reader reader = {.arena = arena, .path = path, .text = text, .size = size, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        or_abort(NULL);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);

    *root = (struct node){.line = 1};
    while (advance(&reader) == 0) {
        if (reader.event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (reader.event.type == YAML_DOCUMENT_START_EVENT && read_document(&reader, root) < 0)
            break;
    }
    return -1;
}
