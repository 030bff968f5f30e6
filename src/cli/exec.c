#include "base/text.h"
#include "base/text_file.h"
#include "cli/command.h"
#include "job/run.h"
#include "machine/scheduler.h"
#include "plan/tpu_env.h"

#define ACCELERATE_SOURCE "git+https://github.com/huggingface/accelerate"

/* Each text is an argument of its own, so that none can swallow the next with a comment. */
static struct strings shell_argv(struct arena *arena, struct strings texts)
{
    struct strings argv = {0};
    const char *script = "for command; do set --; eval \"$command\"; status=$?; "
                         "set +e; [ $status = 0 ] || exit $status; done";
    strings_extend(arena, &argv, STRINGS("bash", "-c", script, "bash"));
    strings_extend(arena, &argv, texts);
    return argv;
}

static const char *install_command(struct arena *arena, const char *version)
{
    SCOPED_BUF command = {0};
    buf_puts(&command, "pip install ");
    if (text_equal(version, "latest"))
        buf_puts(&command, "accelerate -U");
    else if (text_equal(version, "dev"))
        buf_puts(&command, ACCELERATE_SOURCE);
    else
        text_shell_quote(&command, arena_printf(arena, "accelerate==%s", version));
    return arena_copy_buf(arena, &command);
}

/* Flags replace the config's commands, and in the config a file replaces the list. */
static int gather_texts(const struct run *run, struct strings *texts, struct error *err)
{
    const struct options *options = &run->call->options;
    struct arena *arena = run->call->arena;
    const char *file = options->command_file;
    struct strings listed = options->commands;
    if (!file && listed.count == 0 && options->operands.count == 0) {
        file = run->config.command_file;
        listed = file ? listed : run->config.commands;
    }
    if (options->install_accelerate)
        strings_push(arena, texts, install_command(arena, options->accelerate_version));
    struct strings lines = {0};
    if (file && text_file_read(arena, file, &lines, err) < 0)
        return -1;
    if (file) /* as one text, since a loop may span lines */
        strings_push(arena, texts,
                     arena_printf(arena, "set -e\n%s", strings_join(arena, lines, "\n")));
    strings_extend(arena, texts, listed);
    return 0;
}

static const char *quote_words(struct arena *arena, struct strings words)
{
    SCOPED_BUF text = {0};
    text_shell_quote_all(&text, words.items, words.count);
    return arena_copy_buf(arena, &text);
}

/* Accelerate's --debug: says what would run, and asks nobody anything. */
static int print_commands(const struct run *run, struct strings texts, struct error *err)
{
    const struct options *options = &run->call->options;
    struct arena *arena = run->call->arena;
    SCOPED_BUF out = {0};
    buf_puts(&out, "Would run on every host");
    if (options->tpu_names.count)
        buf_printf(&out, " of %s", strings_join(arena, options->tpu_names, ", "));
    if (options->tpu_names.count && options->tpu_zone)
        buf_printf(&out, " in %s", options->tpu_zone);
    buf_puts(&out, options->tpu_use_sudo ? ", with sudo:\n" : ":\n");
    for (size_t i = 0; i < texts.count; i++)
        buf_printf(&out, "  %s\n", texts.items[i]);
    return print(&out, err);
}

/* The variables of `topology --export`. */
static void confine(const struct run *run, struct env *edits)
{
    struct arena *arena = run->call->arena;
    struct env confined = tpu_env_export(arena, run->target.place.slices, 0);
    env_apply(arena, &confined, *edits);
    *edits = confined;
}

static int exec(struct invocation *call, struct error *err)
{
    struct options *options = &call->options;
    SCOPED_RUN run = {0};
    struct strings texts = {0};
    if (run_configure(&run, call, err) < 0 || gather_texts(&run, &texts, err) < 0)
        return -1;
    bool is_plain = texts.count == 0;
    if (options->operands.count > 0)
        strings_push(call->arena, &texts, quote_words(call->arena, options->operands));
    if (texts.count == 0) {
        error_usage(err, "no command was given");
        return error_hint(err, "slicerun exec [FLAGS] -- COMMAND [ARGUMENTS], or --command TEXT");
    }
    if (options->debug)
        return print_commands(&run, texts, err);

    if (run_open(&run, err) < 0 || !run_survey(&run, err))
        return -1;
    struct plan plan =
        plan_command(call->arena, run.target.hosts,
                     is_plain ? options->operands : shell_argv(call->arena, texts), run.user_env);
    if (options->chips && plan.count == 1)
        confine(&run, &plan.processes[0].edits);
    for (size_t i = 0; i < plan.count; i++) {
        env_set_int(call->arena, &plan.processes[i].edits, HOST_INDEX_VARIABLE, (long)i);
        env_set_int(call->arena, &plan.processes[i].edits, HOST_COUNT_VARIABLE, (long)plan.count);
    }
    return run_start(&run, &plan,
                     (struct job_options){.keeps_going = true, .folds = !options->no_fold}, err);
}

const struct command EXEC_COMMAND = {
    .name = "exec",
    .alias = "tpu-config",
    .bit = FOR_EXEC,
    .stops_at_operand = true,
    .operands = "-- COMMAND [ARGUMENTS]",
    .summary = "Run a command once on each host, with nothing planned for it.",
    .run = exec,
};
