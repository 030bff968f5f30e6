/* Man pages, made from the tables of commands and options. */
#include "cli/help.h"

#include "base/file.h"
#include "cli/command.h"

#include <ctype.h>

/* roff would make typographic dashes and quotes of these, which a shell does not understand. */
static const char *escape(struct arena *arena, const char *text)
{
    static const char *const ESCAPES[128] = {['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
                                             ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    SCOPED_BUF out = {0};
    buf_puts(&out, *text == '.' ? "\\&" : "");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < COUNT_OF(ESCAPES) && ESCAPES[*c])
            buf_puts(&out, ESCAPES[*c]);
        else
            buf_putc(&out, (char)*c);
    }
    return arena_copy_buf(arena, &out);
}

static void append_head(struct arena *arena, struct buf *out, const char *page, const char *summary)
{
    buf_puts(out, ".TH ");
    for (const char *c = page; *c; c++)
        buf_putc(out, (char)toupper((unsigned char)*c));
    buf_printf(out,
               " 1 \"\" \"slicerun " SLICERUN_VERSION "\"\n.nh\n.ad l\n"
               ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n",
               page, escape(arena, summary));
}

static void append_option(struct arena *arena, struct buf *out, const struct option *option)
{
    buf_puts(out, ".TP\n");
    if (option->letter)
        buf_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    buf_printf(out, "\\fB\\-\\-%s\\fR", escape(arena, option->name));
    if (option->value_name)
        buf_printf(out, " \\fI%s\\fR", escape(arena, option->value_name));
    buf_printf(out, "\n%s\n", escape(arena, help_describe(arena, option)));
}

static void append_command(struct arena *arena, struct buf *out, const struct command *command)
{
    buf_printf(out, "\\fBslicerun %s\\fR [FLAGS] %s\n", escape(arena, command->name),
               escape(arena, command->operands));
    if (command->alias)
        buf_printf(out, ".PP\nAlso spelled \\fB%s\\fR.\n", escape(arena, command->alias));
    buf_printf(out, ".SH OPTIONS\n%s\n", escape(arena, "In a flag's name, - and _ are the same."));
    const struct option *option;
    for (size_t cursor = 0; (option = help_next_option(command, &cursor));)
        append_option(arena, out, option);
    buf_puts(out, ".SH SEE ALSO\n.BR slicerun (1)\n");
}

static void append_overview(struct arena *arena, struct buf *out)
{
    buf_puts(out, "\\fBslicerun\\fR COMMAND [FLAGS]\n.SH COMMANDS\n");
    for (const struct command *const *command = COMMANDS; *command; command++) {
        buf_printf(out, ".TP\n.BR slicerun\\-%s (1)\n%s\n", escape(arena, (*command)->name),
                   escape(arena, (*command)->summary));
    }
}

/* With no command, the overview. */
static int write_page(const char *folder, const struct command *command, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUF text = {0};
    const char *page = command ? arena_printf(&arena, "slicerun-%s", command->name) : "slicerun";
    append_head(&arena, &text, page, command ? command->summary : HELP_SUMMARY);
    if (command)
        append_command(&arena, &text, command);
    else
        append_overview(&arena, &text);
    if (text.failed)
        return error_set(err, "out of memory");
    return file_replace(arena_printf(&arena, "%s/%s.1", folder, page), text.data, text.size, err);
}

int manual_write(const char *folder, struct error *err)
{
    if (!folder || !file_is_folder(folder))
        return error_usage(err, "--man takes the folder to write the pages into, which must exist");
    for (const struct command *const *command = COMMANDS; *command; command++) {
        if (write_page(folder, *command, err) < 0)
            return -1;
    }
    return write_page(folder, NULL, err);
}
