#include "config/node.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Errs towards yes, which costs only a pair of quotes. */
static bool looks_typed(const char *text)
{
    static const char *const WORDS[] = {"",     "~",     "null",  "<<",  "=",
                                        ".inf", "-.inf", "+.inf", ".nan"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (strcasecmp(text, WORDS[i]) == 0)
            return true;
    }
    bool flag;
    bool is_number_or_date = isdigit((unsigned char)text[strspn(text, "+-.")]) &&
                             !text[strspn(text, "0123456789abcdefABCDEFxotTZ+-_:. ")] &&
                             strchr(text, '.') == strrchr(text, '.');
    return is_number_or_date || text_to_bool(text, &flag);
}

struct node node_text(const char *text)
{
    if (!text)
        return (struct node){.kind = NODE_NULL};
    return (struct node){.kind = NODE_SCALAR, .text = text, .is_plain = !looks_typed(text)};
}

struct node node_int(struct arena *arena, long number)
{
    const char *text = arena_printf(arena, "%ld", number);
    return (struct node){.kind = NODE_SCALAR, .text = text, .is_plain = true};
}

struct node node_bool(bool flag)
{
    return (struct node){.kind = NODE_SCALAR, .text = flag ? "true" : "false", .is_plain = true};
}

struct node node_list(struct arena *arena, struct strings items)
{
    struct node *children = arena_array(arena, items.count, sizeof *children);
    for (size_t i = 0; i < items.count; i++)
        children[i] = node_text(items.items[i]);
    return (struct node){.kind = NODE_LIST, .children = children, .count = items.count};
}

bool node_is_bool(const struct node *node, bool *flag)
{
    struct strings words = STRINGS("true", "True", "TRUE", "false", "False", "FALSE", "yes", "Yes",
                                   "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF");
    return node->is_plain && strings_contain(words, node->text) && text_to_bool(node->text, flag);
}

bool node_equal(const struct node *a, const struct node *b)
{
    bool flags[2];
    if (node_is_bool(a, &flags[0]) && node_is_bool(b, &flags[1]))
        return flags[0] == flags[1];
    if (a->kind != b->kind || a->count != b->count || !text_equal(a->text, b->text))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        if (!node_equal(&a->children[i], &b->children[i]))
            return false;
    }
    return !a->text || a->is_plain == b->is_plain || !looks_typed(a->text);
}

static int fold(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

static bool names_match(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

const struct node *node_find(const struct node *map, const char *name)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2) {
        const struct node *key = &map->children[i];
        if (key->text && names_match(key->text, name))
            return key;
    }
    return NULL;
}

static void unshare_children(struct arena *arena, struct node *node, size_t extra)
{
    struct node *copy = arena_array(arena, node->count + extra, sizeof *copy);
    for (size_t i = 0; i < node->count; i++)
        copy[i] = node->children[i];
    node->children = copy;
}

void node_set(struct arena *arena, struct node *map, const char *name, struct node value)
{
    const struct node *key = node_find(map, name);
    size_t at = key ? (size_t)(key - map->children) : map->count;
    unshare_children(arena, map, 2);
    map->children[at] = node_text(name);
    map->children[at + 1] = value;
    map->count += key ? 0 : 2;
}

void node_remove(struct arena *arena, struct node *map, const char *name)
{
    const struct node *key = node_find(map, name);
    if (!key)
        return;
    size_t at = (size_t)(key - map->children);
    unshare_children(arena, map, 0);
    map->count -= 2;
    memmove(&map->children[at], &map->children[at + 2], (map->count - at) * sizeof *key);
}
