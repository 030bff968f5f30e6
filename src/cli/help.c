#include "cli/help.h"
#include "cli/command.h"

#include <string.h>

enum { HELP_COLUMN = 30, WIDTH = 100 };

void help_append_overview(struct buf *out)
{
    buf_puts(out, HELP_SUMMARY "\n\n"
                               "Usage: slicerun COMMAND [FLAGS]\n\n");
    for (const struct command *const *command = COMMANDS; *command; command++)
        buf_printf(out, "  %-16s %s\n", (*command)->name, (*command)->summary);
    buf_puts(out, "\n`slicerun COMMAND --help` lists a command's flags. With no TPU at hand, try\n"
                  "`slicerun test --virtual v5e-4`.\n");
}

static bool is_listed(const struct option *option)
{
    return option->type < OPTION_SETTING;
}

const struct option *help_next_option(const struct command *command, size_t *cursor)
{
    const struct option *option;
    while ((option = option_at((*cursor)++))) {
        if (option->commands & command->bit && is_listed(option))
            return option;
    }
    return NULL;
}

static const char *spelling(struct arena *arena, const struct option *option)
{
    return arena_printf(
        arena, "%s--%s%s%s", option->letter ? arena_printf(arena, "-%c, ", option->letter) : "",
        option->name, option->value_name ? " " : "", option->value_name ? option->value_name : "");
}

const char *help_describe(struct arena *arena, const struct option *option)
{
    return option->fallback ? arena_printf(arena, "%s Default: %s.", option->help, option->fallback)
                            : option->help;
}

static void append_option(struct buf *out, const struct option *option)
{
    SCOPED_ARENA arena = {0};
    const char *flag = spelling(&arena, option);
    buf_printf(out, "  %s", flag);
    size_t column = 2 + strlen(flag);
    struct strings words = strings_split(&arena, help_describe(&arena, option), ' ');
    for (size_t i = 0; i < words.count; i++) {
        size_t size = 1 + strlen(words.items[i]);
        if (i == 0 ? column >= HELP_COLUMN : column + size > WIDTH) {
            buf_putc(out, '\n');
            column = 0;
        }
        for (; column < HELP_COLUMN; column++)
            buf_putc(out, ' ');
        buf_printf(out, " %s", words.items[i]);
        column += size;
    }
    buf_putc(out, '\n');
}

static const char *usage(struct arena *arena, const struct command *command)
{
    return arena_printf(arena, "slicerun %s [FLAGS]%s%s", command->name,
                        *command->operands ? " " : "", command->operands);
}

void help_append_command(struct buf *out, const struct command *command)
{
    SCOPED_ARENA arena = {0};
    buf_printf(out, "%s\n\nUsage: %s\n\n", command->summary, usage(&arena, command));
    const struct option *option;
    for (size_t cursor = 0; (option = help_next_option(command, &cursor));)
        append_option(out, option);
    buf_puts(out, "\nIn a flag's name, - and _ are the same.\n");
}

/* In a table, a bar ends the cell even inside code. */
static const char *escape_bars(struct arena *arena, const char *text)
{
    return strings_join(arena, strings_split(arena, text, '|'), "\\|");
}

static void append_table_row(struct buf *out, const struct option *option)
{
    SCOPED_ARENA arena = {0};
    struct strings commands = {0};
    for (const struct command *const *command = COMMANDS; *command; command++) {
        if (option->commands & (*command)->bit)
            strings_push(&arena, &commands, (*command)->name);
    }
    buf_printf(out, "| `%s` | %s | %s |\n", escape_bars(&arena, spelling(&arena, option)),
               option->commands == ~0U ? "all" : strings_join(&arena, commands, ", "),
               help_describe(&arena, option));
}

void help_append_reference(struct buf *out)
{
    SCOPED_ARENA arena = {0};
    buf_puts(out, "# Commands and flags\n\n"
                  "This page is the output of `slicerun help --markdown`.\n\n"
                  "| Command | Purpose |\n|---|---|\n");
    for (const struct command *const *command = COMMANDS; *command; command++) {
        buf_printf(out, "| `%s` | %s", escape_bars(&arena, usage(&arena, *command)),
                   (*command)->summary);
        if ((*command)->alias)
            buf_printf(out, " Also spelled `%s`.", (*command)->alias);
        buf_puts(out, " |\n");
    }
    buf_puts(out, "\nIn a flag's name, `-` and `_` are the same. All that follows the script or "
                  "command is its own.\n\n| Flag | Commands | Meaning |\n|---|---|---|\n");
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (is_listed(option))
            append_table_row(out, option);
    }
    buf_puts(out, "\n[Moving from Accelerate and torchrun](migrating.md) has their other flags.\n");
}
