/* `slicerun test --report`: every check of a slice, in one file that can be posted in public.
 * docs/troubleshooting.md gives the format. */
#include "cli/check_results.h"

#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/env_secrets.h"
#include "config/emit.h"
#include "config/node.h"
#include "io/process.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

enum { REPORT_VERSION = 1, MAX_LINES = 200 };

/* A check that hangs must not cost the ones after it. */
#define HANG_TIMEOUT "--hang-timeout=300"

struct report {
    const struct invocation *call;
    struct secrets secrets;
    struct node steps;
    struct strings failed;
};

/* A step is a process of its own, so that it shows what the user would see, even in a crash. */
static struct strings step_words(const struct invocation *call, const struct command *command,
                                 struct strings extra)
{
    struct arena *arena = call->arena;
    struct strings words = {0};
    strings_push(arena, &words, command->name);
    if (command == &TEST_COMMAND && call->options.job.hang_timeout_ms <= 0)
        strings_push(arena, &words, HANG_TIMEOUT);
    struct strings given = {call->words.items + 1, call->words.count - 1};
    strings_extend(arena, &words,
                   options_hand_on(arena, FOR_TEST, command->bit, given,
                                   STRINGS("report", "native", "framework", "dry-run")));
    strings_extend(arena, &words, extra);
    return words;
}

static struct node last_lines(const struct report *report, const struct buf *text)
{
    struct arena *arena = report->call->arena;
    const char *tail = text_trim(arena_strdup(arena, text_last_lines(buf_text(text), MAX_LINES)));
    return node_list(arena, strings_split(arena, tail, '\n'));
}

/* JSON goes in as it is, and anything else as lines. */
static struct node read_output(const struct report *report, const struct buf *text)
{
    struct node tree;
    struct error ignored;
    if (*buf_text(text) == '{' &&
        tree_parse(report->call->arena, "output", text->data, text->size, &tree, &ignored) == 0)
        return tree;
    return last_lines(report, text);
}

static int save(const struct report *report, bool is_complete, struct error *err)
{
    struct arena *arena = report->call->arena;
    struct node map = EMPTY_MAP;
    node_set(arena, &map, "report_version", node_int(arena, REPORT_VERSION));
    node_set(arena, &map, "slicerun", node_text(SLICERUN_VERSION));
    node_set(arena, &map, "complete", node_bool(is_complete));
    node_set(arena, &map, "failed", node_list(arena, report->failed));
    node_set(arena, &map, "steps", report->steps);
    SCOPED_BUF text = {0};
    emit_json(&text, &map);
    if (text.failed)
        return error_set(err, "out of memory");
    return file_replace(report->call->options.report, text.data, text.size, err);
}

static int show_step(struct strings words, struct error *err)
{
    SCOPED_ARENA arena = {0};
    SCOPED_BUF text = {0};
    words = secret_mask_words(&arena, words);
    buf_puts(&text, "slicerun ");
    text_shell_quote_all(&text, words.items, words.count);
    buf_putc(&text, '\n');
    return print(&text, err) < 0 ? -1 : 0;
}

/* The file is saved after each step, so that an interrupted run leaves those before it. */
static int run_step(struct report *report, const char *name, const struct command *command,
                    struct strings extra, struct error *err)
{
    struct arena *arena = report->call->arena;
    struct strings words = step_words(report->call, command, extra);
    if (report->call->options.job.dry_run)
        return show_step(words, err);
    struct strings argv = {0};
    strings_push(arena, &argv, report->call->install.executable);
    strings_extend(arena, &argv, words);
    SCOPED_BUF output = {0};
    SCOPED_BUF messages = {0};
    say("running %s", name);
    int status = process_capture(argv, (struct env){0}, &output, &messages, err);
    if (status < 0)
        return -1;
    if (status != 0) {
        say("%s failed with status %d", name, status);
        strings_push(arena, &report->failed, name);
    }

    struct node step = EMPTY_MAP;
    node_set(arena, &step, "command", node_list(arena, secrets_mask_env_flags(arena, words)));
    node_set(arena, &step, "exit_status", node_int(arena, status));
    node_set(arena, &step, "output", read_output(report, &output));
    node_set(arena, &step, "messages", last_lines(report, &messages));
    node_set(arena, &report->steps, name, secrets_mask_all(arena, &report->secrets, step));
    return save(report, false, err);
}

static int describe(struct report *report, struct error *err)
{
    const struct options *options = &report->call->options;
    /* Listed hosts tell their type only to a probe. */
    bool needs_probe =
        (options->job.hosts.count || options->job.hostfile) && !options->job.accelerator_type;
    if (run_step(report, "env", &ENV_COMMAND, STRINGS("--json"), err) < 0 ||
        run_step(report, "topology", &TOPOLOGY_COMMAND,
                 needs_probe ? STRINGS("--json", "--probe") : STRINGS("--json"), err) < 0)
        return -1;
    return run_step(report, "doctor", &DOCTOR_COMMAND, STRINGS("--json"), err);
}

static int check_frameworks(struct report *report, framework_finder *find_frameworks,
                            struct error *err)
{
    const struct invocation *call = report->call;
    struct strings frameworks = {0};
    if (call->options.framework) {
        strings_push(call->arena, &frameworks, call->options.framework);
    } else if (find_frameworks(call, &frameworks, err) < 0) {
        int status = error_exit_status(err);
        if (status > EXIT_SIGNAL_BASE) {
            error_set(err, "interrupted; %s has the steps so far", call->options.report);
            return error_mark_stopped(err, status);
        }
        /* A plain test meets the same obstacle, and names it. */
        return run_step(report, "framework", &TEST_COMMAND, (struct strings){0}, err);
    }
    if (frameworks.count == 0)
        say("none of torch_xla, TorchTPU and jax is installed, so no framework is checked");
    for (size_t i = 0; i < frameworks.count; i++) {
        const char *name = frameworks.items[i];
        if (run_step(report, name, &TEST_COMMAND, STRINGS("--framework", name), err) < 0)
            return -1;
    }
    return 0;
}

static int check_flags(const struct options *options, struct error *err)
{
    const char *other = options->cpu        ? "--cpu"
                        : options->junit    ? "--junit"
                        : options->job.json ? "--json"
                                            : NULL;
    if (other)
        return error_usage(err, "--report and %s exclude each other", other);
    if (access(options->report, F_OK) == 0 && !file_is_regular(options->report)) {
        error_usage(err, "--report: %s is not a plain file", options->report);
        return error_hint(err, "name one, such as report.json");
    }
    return 0;
}

/* Before any check, so that a bad path costs no time on the slice. */
static int begin(const struct report *report, struct error *err)
{
    const struct invocation *call = report->call;
    if (folder_create(dirname(arena_strdup(call->arena, call->options.report)), err) < 0)
        return -1;
    return save(report, false, err);
}

static int conclude(const struct report *report, struct error *err)
{
    const struct invocation *call = report->call;
    if (save(report, true, err) < 0)
        return -1;
    const char *failed = strings_join(call->arena, report->failed, ", ");
    say("%s%s; the report is in %s", *failed ? "failed: " : "every step passed", failed,
        call->options.report);
    return *failed ? EXIT_FAILURE : 0;
}

int test_report(const struct invocation *call, framework_finder *find_frameworks, struct error *err)
{
    const struct options *options = &call->options;
    struct report report = {.call = call, .steps = EMPTY_MAP};
    if (check_flags(options, err) < 0 || (!options->job.dry_run && begin(&report, err) < 0))
        return -1;
    report.secrets = secrets_gather(call->arena, call->env, options->env, options->config_file);
    if (describe(&report, err) < 0 ||
        run_step(&report, "native", &TEST_COMMAND, STRINGS("--native"), err) < 0 ||
        (!options->native && check_frameworks(&report, find_frameworks, err) < 0))
        return -1;
    return options->job.dry_run ? 0 : conclude(&report, err);
}
