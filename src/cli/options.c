#include "cli/options.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool names_match(const char *name, const char *typed)
{
    for (; *name && *typed; name++, typed++) {
        if (*name != *typed && !(strchr("-_", *name) && strchr("-_", *typed)))
            return false;
    }
    return *name == *typed;
}

/* `typed` has its dashes, and no value. */
static const struct option *find(enum command_bit command, const char *typed, struct error *err)
{
    const char *name = text_after(typed, "--");
    struct suggestion suggestion = {.typed = name ? name : typed + 1};
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const struct option *option = &OPTIONS[i];
        if (!(option->commands & command))
            continue;
        if (name ? names_match(option->name, name) : typed[1] == option->letter && !typed[2])
            return option;
        suggestion_offer(&suggestion, option->name);
    }
    error_usage(err, "unknown flag %s", typed);
    if (suggestion.best)
        error_hint(err, "did you mean --%s?", suggestion.best);
    else
        error_hint(err, "--help lists the flags");
    return NULL;
}

static int store_choice(struct arena *arena, const struct option *option, const char *value,
                        const char **field, struct error *err)
{
    struct strings choices = strings_split(arena, option->value_name, '|');
    for (size_t i = 0; i < choices.count; i++) {
        if (strcasecmp(choices.items[i], value) == 0) {
            *field = choices.items[i];
            return 0;
        }
    }
    return error_usage(err, "--%s takes one of %s, not '%s'", option->name,
                       strings_join(arena, choices, ", "), value);
}

static int store_seconds(const struct option *option, const char *value, int *milliseconds,
                         struct error *err)
{
    char *end;
    double seconds = strtod(value, &end);
    if (end == value || *end || !(seconds >= option->min && seconds <= option->max)) {
        return error_usage(err, "--%s takes from %d to %d seconds, not '%s'", option->name,
                           option->min, option->max, value);
    }
    *milliseconds = (int)(seconds * 1000);
    return 0;
}

static int store(struct arena *arena, const struct option *option, const char *value,
                 struct options *options, struct error *err)
{
    void *field = (char *)options + option->offset;
    switch (option->type) {
    case OPTION_FLAG:
        if (!text_to_bool(value, field))
            return error_usage(err, "--%s takes no value, and was given '%s'", option->name, value);
        return 0;
    case OPTION_TEXT:
        *(const char **)field = value;
        return *value ? 0 : error_usage(err, "--%s was given an empty value", option->name);
    case OPTION_CHOICE:
        return store_choice(arena, option, value, field, err);
    case OPTION_LIST:
    case OPTION_WORDS:
        strings_push(arena, field, value);
        return 0;
    case OPTION_INT:
        if (!text_to_int(value, option->min, option->max, field))
            return error_usage(err, "--%s takes a whole number from %d to %d, not '%s'",
                               option->name, option->min, option->max, value);
        return 0;
    case OPTION_SECONDS:
        return store_seconds(option, value, field, err);
    case OPTION_BYTES:
        if (!text_to_bytes(value, field) || *(int64_t *)field <= 0)
            return error_usage(err, "--%s takes a size such as 512M or 2G, not '%s'", option->name,
                               value);
        return 0;
    }
    return 0;
}

static void set_defaults(struct arena *arena, struct options *options, struct error *err)
{
    *options = (struct options){0};
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const struct option *option = &OPTIONS[i];
        if (option->fallback)
            store(arena, option, option->fallback, options, err);
        else if (option->type == OPTION_INT)
            *(int *)(void *)((char *)options + option->offset) = OPTION_UNSET;
    }
}

/* Takes the flag at `*next`, and its value. */
static int take_flag(struct arena *arena, enum command_bit command, struct strings arguments,
                     size_t *next, struct options *options, struct error *err)
{
    const char *word = arguments.items[(*next)++];
    const char *equals = strchr(word, '=');
    const struct option *option =
        find(command, equals ? arena_strndup(arena, word, (size_t)(equals - word)) : word, err);
    if (!option)
        return -1;
    if (equals || option->type == OPTION_FLAG)
        return store(arena, option, equals ? equals + 1 : "true", options, err);
    if (*next == arguments.count || text_after(arguments.items[*next], "--"))
        return error_usage(err, "--%s needs a value: %s", option->name, option->value_name);
    int result = store(arena, option, arguments.items[(*next)++], options, err);
    while (option->type == OPTION_WORDS && *next < arguments.count &&
           *arguments.items[*next] != '-')
        result = store(arena, option, arguments.items[(*next)++], options, err);
    return result;
}

int options_parse(struct arena *arena, enum command_bit command, bool stops_at_operand,
                  struct strings arguments, struct options *options, struct error *err)
{
    set_defaults(arena, options, err);
    bool takes_flags = true;
    for (size_t next = 0; next < arguments.count;) {
        const char *word = arguments.items[next];
        if (!takes_flags || word[0] != '-' || !word[1]) {
            strings_push(arena, &options->operands, arguments.items[next++]);
            takes_flags &= !stops_at_operand;
        } else if (text_equal(word, "--")) {
            takes_flags = false;
            next++;
        } else if (take_flag(arena, command, arguments, &next, options, err) < 0) {
            return -1;
        }
    }
    return 0;
}
