#include "cli/options/options.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const struct option *option_at(size_t index)
{
    if (index < OPTION_COUNT)
        return &OPTIONS[index];
    return index - OPTION_COUNT < FOREIGN_OPTION_COUNT ? &FOREIGN_OPTIONS[index - OPTION_COUNT]
                                                       : NULL;
}

char *option_variable(struct arena *arena, const char *prefix, const char *name)
{
    char *variable = arena_printf(arena, "%s%s", prefix, name);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return variable;
}

static size_t common_length(const char *a, const char *b)
{
    size_t size = 0;
    while (a[size] && b[size] &&
           (a[size] == b[size] || (strchr("-_", a[size]) && strchr("-_", b[size]))))
        size++;
    return size;
}

static const struct option *find_name(enum command_bit command, const char *name)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        size_t size = common_length(option->name, name);
        if (option->commands & command &&
            (option->name[size] == '*' || (!option->name[size] && !name[size])))
            break;
    }
    return option;
}

static const struct option *find_letter(enum command_bit command, char letter)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (option->commands & command && option->letter == letter)
            break;
    }
    return option;
}

/* Only torchrun's flags may be shortened: it allows that, and Accelerate does not. */
static struct strings completions(struct arena *arena, enum command_bit command, const char *name)
{
    struct strings names = {0};
    for (const char *const *flag = TORCHRUN_FLAGS; *flag && command == FOR_LAUNCH; flag++) {
        if (*name && !name[common_length(*flag, name)])
            strings_push(arena, &names, *flag);
    }
    return names;
}

static int unknown_flag(enum command_bit command, const char *typed, struct error *err)
{
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (option->commands & command && option->type != OPTION_REFUSED)
            suggestion_offer(&suggestion, option->name);
    }
    error_usage(err, "unknown flag %s", typed);
    return suggestion.best ? error_hint(err, "did you mean --%s?", suggestion.best)
                           : error_hint(err, "--help lists the flags");
}

/* `typed` has its dashes, and no value. */
static const struct option *find(struct arena *arena, enum command_bit command, const char *typed,
                                 struct error *err)
{
    const char *name = text_after(typed, "--");
    const struct option *option = name                 ? find_name(command, name)
                                  : strlen(typed) == 2 ? find_letter(command, typed[1])
                                                       : NULL;
    struct strings longer = completions(arena, command, name && !option ? name : "");
    if (longer.count == 1)
        option = find_name(command, longer.items[0]);
    if (option && option->type != OPTION_REFUSED)
        return option;
    if (option) {
        error_usage(err, "%s is not supported: %s", typed, option->help);
        error_hint(err, "leave it out; docs/migrating.md says what becomes of each flag");
    } else if (longer.count > 1) {
        error_usage(err, "%s could be --%s", typed, strings_join(arena, longer, " or --"));
    } else if (command == FOR_REHEARSE && name && find_name(FOR_LAUNCH, name)) {
        error_usage(err, "%s is for launch, and has no meaning in a rehearsal", typed);
        error_hint(err, "leave it out; a rehearsal runs once, on this machine, for the slice that "
                        "--accelerator-type names");
    } else {
        unknown_flag(command, typed, err);
    }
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

static int store_foreign(struct arena *arena, const struct option *option, const char *value,
                         struct env *given, struct error *err)
{
    bool is_on = true;
    if (!option->value_name && !text_to_bool(value, &is_on))
        return error_usage(err, "--%s takes no value, and was given '%s'", option->name, value);
    if (option->value_name && strchr(option->value_name, '|') &&
        store_choice(arena, option, value, &value, err) < 0)
        return -1;
    env_set(arena, given, option->name, value);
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
    case OPTION_SETTING:
    case OPTION_MOOT:
        return store_foreign(arena, option, value, field, err);
    case OPTION_REFUSED:
        break;
    }
    return 0;
}

static void set_defaults(struct arena *arena, struct options *options, struct error *err)
{
    *options = (struct options){0};
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (option->fallback && option->type != OPTION_SETTING)
            store(arena, option, option->fallback, options, err);
        else if (option->type == OPTION_INT || option->type == OPTION_SECONDS)
            *(int *)(void *)((char *)options + option->offset) = UNSET;
    }
}

/* Takes the flag at `*next`, and its value. */
static int take_flag(struct arena *arena, enum command_bit command, struct strings arguments,
                     size_t *next, struct options *options, struct error *err)
{
    const char *word = arguments.items[(*next)++];
    const struct option *lettered = word[1] != '-' ? find_letter(command, word[1]) : NULL;
    if (lettered && lettered->value_name && word[2] && word[2] != '=') /* as in -t3 */
        return store(arena, lettered, word + 2, options, err);
    const char *equals = strchr(word, '=');
    const struct option *option = find(
        arena, command, equals ? arena_strndup(arena, word, (size_t)(equals - word)) : word, err);
    if (!option)
        return -1;
    if (equals || !option->value_name)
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
    options->job.is_rehearsal = command == FOR_REHEARSE;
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
    return options_check_exclusive(options, err);
}

struct strings options_hand_on(struct arena *arena, enum command_bit from, enum command_bit to,
                               struct strings arguments, struct strings except)
{
    struct strings kept = {0};
    struct options ignored = {0};
    struct error err = {0};
    for (size_t next = 0; next < arguments.count;) {
        size_t start = next;
        const char *word = arguments.items[start];
        const struct option *option =
            find(arena, from, arena_strndup(arena, word, strcspn(word, "=")), &err);
        if (!option || take_flag(arena, from, arguments, &next, &ignored, &err) < 0)
            break;
        if (option->commands & to && !strings_contain(except, option->name))
            strings_extend(arena, &kept, (struct strings){arguments.items + start, next - start});
    }
    return kept;
}
