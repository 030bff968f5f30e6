/* Completion scripts for shells, made from the tables of commands and options. */
#include "cli/help.h"

#include "base/text.h"
#include "cli/command.h"

#include <string.h>

/* With COMPREPLY empty, bash offers files. It splits a line at "=" and ":" too, so the words are
 * read from the line. `takes` maps each flag that has a value to its choices. */
static const char BASH_BODY[] =
    "    local word flag= has_operand=\n"
    "    for word in \"${words[@]:2}\"; do\n"
    "        if [[ $flag ]]; then flag=\n"
    "        elif [[ $word == -- || $word != -* && $stops ]]; then return\n"
    "        elif [[ $word != -* ]]; then has_operand=1\n"
    "        elif [[ ${takes[${word//_/-}]+set} ]]; then flag=$word\n"
    "        fi\n"
    "    done\n"
    "    if [[ ! $flag && $current == --*=* ]]; then flag=${current%%=*} current=${current#*=}; "
    "fi\n"
    "    if [[ $flag ]]; then offers=${takes[${flag//_/-}]-}\n"
    "    elif [[ $current == -* ]]; then offers=$flags\n"
    "    elif [[ $has_operand ]]; then offers=\n"
    "    fi\n"
    "    for word in $offers; do\n"
    "        if [[ ${word//_/-} == \"${current//_/-}\"* ]]; then COMPREPLY+=(\"$word\"); fi\n"
    "    done\n"
    "}\n"
    "complete -o default -F _slicerun slicerun\n";

static const char *replace(struct arena *arena, const char *text, char old, char new)
{
    char *copy = arena_strdup(arena, text);
    for (char *c = copy; (c = strchr(c, old)); c++)
        *c = new;
    return copy;
}

static const char *value_choices(struct arena *arena, const struct option *option)
{
    return option->type == OPTION_CHOICE ? replace(arena, option->value_name, '|', ' ') : "";
}

/* Operands such as "[default|update]" are literal words; capitals stand for the user's own. */
static const char *operand_choices(struct arena *arena, const struct command *command)
{
    const char *text = command->operands;
    if (*text != '[' || text[1] < 'a' || text[1] > 'z')
        return "";
    return replace(arena, arena_strndup(arena, text + 1, strcspn(text + 1, "]")), '|', ' ');
}

static void append_case_label(struct buf *out, const struct command *command)
{
    buf_printf(out, "    %s%s%s)\n", command->name, command->alias ? "|" : "",
               command->alias ? command->alias : "");
}

static void append_bash_case(struct buf *out, const struct command *command)
{
    SCOPED_ARENA arena = {0};
    struct strings flags = {0};
    const struct option *option;
    append_case_label(out, command);
    for (size_t cursor = 0; (option = help_next_option(command, &cursor));) {
        strings_push(&arena, &flags, arena_printf(&arena, "--%s", option->name));
        if (option->value_name) {
            buf_printf(out, "        takes[--%s]='%s'\n", replace(&arena, option->name, '_', '-'),
                       value_choices(&arena, option));
        }
    }
    buf_printf(out, "        stops=%s offers='%s' flags='%s' ;;\n",
               command->stops_at_operand ? "1" : "", operand_choices(&arena, command),
               strings_join(&arena, flags, " "));
}

void completion_append_bash(struct buf *out)
{
    buf_puts(out, "# The output of `slicerun help --bash`.\n"
                  "_slicerun() {\n"
                  "    local IFS=$' \\t\\n' line=${COMP_LINE:0:COMP_POINT}\n"
                  "    local words current= stops= offers= flags=\n"
                  "    local -A takes=()\n"
                  "    COMPREPLY=()\n"
                  "    read -a words <<<\"$line\"\n"
                  "    if [[ $line != *[^\\\\][[:space:]] ]]; then\n"
                  "        current=${words[-1]}\n"
                  "        unset 'words[-1]'\n"
                  "    fi\n"
                  "    case ${words[1]-} in\n");
    for (const struct command *const *command = COMMANDS; *command; command++)
        append_bash_case(out, *command);
    buf_puts(out, "    ''|help)\n        flags='--help --version' offers='help");
    for (const struct command *const *command = COMMANDS; *command; command++)
        buf_printf(out, " %s", (*command)->name);
    buf_puts(out, "' ;;\n    esac\n");
    buf_puts(out, BASH_BODY);
}

/* These end a field of an _arguments specification. */
static const char *zsh_escape(struct arena *arena, const char *text)
{
    SCOPED_BUF out = {0};
    for (; *text; text++)
        buf_printf(&out, "%s%c", strchr("\\[]:", *text) ? "\\" : "", *text);
    return arena_copy_buf(arena, &out);
}

static void append_zsh_word(struct buf *out, const char *word)
{
    buf_puts(out, " \\\n            ");
    text_shell_quote(out, word);
}

static const char *zsh_action(struct arena *arena, const struct option *option)
{
    if (option->type == OPTION_CHOICE)
        return arena_printf(arena, "(%s)", value_choices(arena, option));
    if (text_equal(option->value_name, "FOLDER"))
        return "_files -/";
    return strings_contain(STRINGS("FILE", "PATH"), option->value_name) ? "_files" : " ";
}

static void append_zsh_option(struct buf *out, const struct option *option)
{
    SCOPED_ARENA arena = {0};
    const char *help = zsh_escape(&arena, help_describe(&arena, option));
    const char *value = "";
    if (option->value_name) {
        value = arena_printf(&arena, ":%s:%s", zsh_escape(&arena, option->value_name),
                             zsh_action(&arena, option));
    }
    bool repeats = option->type == OPTION_LIST || option->type == OPTION_WORDS;
    append_zsh_word(out, arena_printf(&arena, "%s--%s%s[%s]%s", repeats ? "*" : "", option->name,
                                      *value ? "=" : "", help, value));
    if (option->letter)
        append_zsh_word(out, arena_printf(&arena, "-%c[%s]%s", option->letter, help, value));
}

static void append_zsh_case(struct buf *out, const struct command *command)
{
    SCOPED_ARENA arena = {0};
    append_case_label(out, command);
    buf_printf(out, "        _arguments -S%s -M 'm:{-_}={_-}'",
               command->stops_at_operand ? " -A '-*'" : "");
    const struct option *option;
    for (size_t cursor = 0; (option = help_next_option(command, &cursor));)
        append_zsh_option(out, option);
    const char *choices = operand_choices(&arena, command);
    if (*choices)
        append_zsh_word(out, arena_printf(&arena, ":action:(%s)", choices));
    else if (*command->operands)
        append_zsh_word(out, "*:operand:_files");
    buf_puts(out, " ;;\n");
}

void completion_append_zsh(struct buf *out)
{
    SCOPED_ARENA arena = {0};
    buf_puts(out, "#compdef slicerun\n# The output of `slicerun help --zsh`.\n"
                  "local -a commands\nset -A commands");
    for (const struct command *const *command = COMMANDS; *command; command++)
        append_zsh_word(out, arena_printf(&arena, "%s:%s", (*command)->name, (*command)->summary));
    buf_puts(out, "\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
                  "    _describe command commands\n"
                  "    return\n"
                  "fi\n"
                  "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const struct command *const *command = COMMANDS; *command; command++)
        append_zsh_case(out, *command);
    buf_puts(out, "esac\n");
}
