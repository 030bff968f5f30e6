#include "config/value.h"

#include "base/text.h"

#include <stdarg.h>
#include <string.h>

int setting_refuse(const struct setting *setting, const char *format, ...)
{
    SCOPED_BUF what = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&what, format, args);
    va_end(args);
    return error_usage(setting->err, "%s:%d: %s", setting->path, setting->value.line,
                       buf_text(&what));
}

static int refuse_value(const struct setting *setting, const char *expected)
{
    const struct node *value = &setting->value;
    const char *found = value->kind == NODE_MAP ? "a map" : "a list";
    if (value->kind == NODE_SCALAR)
        found = arena_printf(setting->arena, "'%.80s'", value->text);
    return setting_refuse(setting, "%s must be %s, not %s", setting->key, expected, found);
}

/* Empty for a list or a map. */
static char *trimmed_text(const struct setting *setting)
{
    const char *text = setting->value.text;
    return text_trim(arena_strdup(setting->arena, text ? text : ""));
}

bool value_is_blank(const struct node *value)
{
    if (value->kind == NODE_SCALAR)
        return value->text[strspn(value->text, " \t\r\n")] == '\0';
    return value->kind == NODE_NULL;
}

bool value_spells_bool(const struct setting *setting, bool wanted)
{
    bool flag;
    return text_to_bool(trimmed_text(setting), &flag) && flag == wanted;
}

int value_to_text(const struct setting *setting, const char **text)
{
    if (setting->value.kind != NODE_SCALAR) {
        refuse_value(setting, "one value");
        return error_hint(setting->err, "put it on the key's line, in quotes if it has brackets");
    }
    *text = trimmed_text(setting);
    return 0;
}

int value_to_bool(const struct setting *setting, bool *flag)
{
    if (text_to_bool(trimmed_text(setting), flag))
        return 0;
    refuse_value(setting, "true or false");
    struct suggestion suggestion = {.typed = trimmed_text(setting)};
    suggestion_offer(&suggestion, "true");
    suggestion_offer(&suggestion, "false");
    if (suggestion.best)
        return error_hint(setting->err, "did you mean %s?", suggestion.best);
    return error_hint(setting->err, "write `%s: true` or `%s: false`", setting->key, setting->key);
}

int value_to_int(const struct setting *setting, int min, int max, int *number)
{
    char *text = trimmed_text(setting);
    /* Programs that hold every number as a float write 8 as 8.0. */
    if (text_ends_with(text, ".0"))
        text[strlen(text) - 2] = '\0';
    if (text_to_int(text, min, max, number))
        return 0;
    refuse_value(setting, arena_printf(setting->arena, "a whole number from %d to %d", min, max));
    return error_hint(setting->err, "write it in digits, or remove the line to get the default");
}

int value_to_choice(const struct setting *setting, struct strings choices, const char **choice)
{
    struct suggestion suggestion = {.typed = trimmed_text(setting)};
    for (size_t i = 0; i < choices.count; i++)
        suggestion_offer(&suggestion, choices.items[i]);
    if (suggestion.best && suggestion.distance == 0) {
        *choice = suggestion.best;
        return 0;
    }
    refuse_value(setting, "a known value");
    const char *all = strings_join(setting->arena, choices, ", ");
    if (suggestion.best)
        return error_hint(setting->err, "did you mean %s? (the values are %s)", suggestion.best,
                          all);
    return error_hint(setting->err, "the values are %s", all);
}

static int push_item(const struct setting *setting, const struct node *item, struct strings *list)
{
    if (value_is_blank(item))
        return 0;
    if (item->kind == NODE_SCALAR) {
        strings_push(setting->arena, list, item->text);
        return 0;
    }
    struct setting at_item = *setting;
    at_item.value = *item;
    at_item.key = arena_printf(setting->arena, "an item of %s", setting->key);
    refuse_value(&at_item, "text");
    return error_hint(setting->err, "start each item with `- `, and put quotes around one that "
                                    "holds `: ` or brackets");
}

int value_to_list(const struct setting *setting, struct strings *list)
{
    const struct node *value = &setting->value;
    if (value->kind == NODE_SCALAR || (value->kind == NODE_MAP && value->count > 0))
        return push_item(setting, value, list);
    for (size_t i = 0; i < value->count; i++) {
        if (push_item(setting, &value->children[i], list) < 0)
            return -1;
    }
    return 0;
}

int value_to_assignments(const struct setting *setting, struct strings *list)
{
    if (value_to_list(setting, list) < 0)
        return -1;
    for (size_t i = 0; i < list->count; i++) {
        /* Accelerate's questionnaire splits its answer at commas, and keeps the spaces. */
        const char *item = list->items[i] += strspn(list->items[i], " ");
        size_t name_size = strcspn(item, "= \t\n");
        if (name_size == 0 || item[name_size] != '=') {
            setting_refuse(setting, "'%.80s' in %s is not of the form NAME=value", item,
                           setting->key);
            return error_hint(setting->err, "write items like `- XLA_USE_BF16=1`");
        }
    }
    return 0;
}
