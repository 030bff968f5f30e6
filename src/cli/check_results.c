#include "cli/check_results.h"

#include "base/escape.h"
#include "base/text.h"

#include <stdlib.h>

/* In the order of python/slicerun/_checks/suite.py. */
static const char *const NAMES[CHECK_COUNT] = {"devices",     "arithmetic",    "barrier",
                                               "collectives", "data-sharding", "training"};

/* In the order of src/library/probe/check.c. */
static const char *const NATIVE_NAMES[CHECK_COUNT] = {"devices", "arithmetic",  "speed",
                                                      "barrier", "collectives", "all-reduce"};
enum { NATIVE_SPEED = 2 };

static const char *name_of(const struct check_results *results, size_t index)
{
    return (results->is_native ? NATIVE_NAMES : NAMES)[index];
}

/* Returns the detail of the speed check so far. */
static const char *add_speed(struct check_results *results, const char *task, double speed)
{
    struct check_speeds *speeds = &results->speeds;
    if (!speeds->slowest || speed < speeds->least) {
        speeds->least = speed;
        speeds->slowest = arena_strdup(results->arena, task);
    }
    speeds->most = speed > speeds->most ? speed : speeds->most;
    if (results->checks[NATIVE_SPEED].passes == 1)
        return arena_printf(results->arena, "%.1f GFLOP/s a device on %s", speed, task);
    return arena_printf(results->arena,
                        "the slowest is %s, with %.1f GFLOP/s a device: %.0f%% of the fastest",
                        speeds->slowest, speeds->least, 100 * speeds->least / speeds->most);
}

static void add_outcome(struct check_results *results, struct check_result *check, const char *task,
                        const char *outcome)
{
    const char *after_pass = text_after(outcome, " passed ");
    const char *rest = after_pass ? after_pass : text_after(outcome, " failed ");
    if (!rest)
        return;
    char *detail;
    double seconds = strtod(rest, &detail);
    check->seconds = seconds > check->seconds ? seconds : check->seconds;
    if (after_pass && check->passes++ == 0)
        check->detail = text_trim(arena_strdup(results->arena, detail));
    if (after_pass && results->is_native)
        strings_push(results->arena, &check->tasks, arena_strdup(results->arena, task));
    if (after_pass && results->is_native && check == &results->checks[NATIVE_SPEED])
        check->detail = add_speed(results, task, strtod(detail, NULL));
    if (!after_pass && !check->failure)
        check->failure = arena_printf(results->arena, "%s:%s", task, detail);
}

void check_results_add(void *context, const char *task, const char *line)
{
    struct check_results *results = context;
    const char *name = text_after(line, "check ");
    for (size_t i = 0; name && i < CHECK_COUNT; i++) {
        const char *outcome = text_after(name, name_of(results, i));
        if (outcome)
            add_outcome(results, &results->checks[i], task, outcome);
    }
}

/* The first native checks wait for no other host. So one that opened its devices and then fell
 * silent has stalled, whatever the others went on to say. */
static void blame_stalled(struct check_results *results)
{
    struct strings opened = results->checks[0].tasks;
    for (size_t i = 0; i <= NATIVE_SPEED; i++) {
        if (results->checks[i].failure)
            return;
    }
    for (size_t i = 1; i <= NATIVE_SPEED && results->speeds.slowest; i++) {
        struct check_result *check = &results->checks[i];
        for (size_t t = 0; t < opened.count; t++) {
            if (!strings_contain(check->tasks, opened.items[t])) {
                check->failure = arena_printf(
                    results->arena, "the slowest is %s, which never finished", opened.items[t]);
                return;
            }
        }
    }
}

bool check_results_conclude(struct check_results *results, int job_status)
{
    blame_stalled(results);
    struct check_result *unfinished = NULL;
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        struct check_result *check = &results->checks[i];
        if (check->failure)
            return false;
        if (!unfinished && check->passes != results->ranks)
            unfinished = check;
    }
    if (!unfinished && job_status == 0)
        return true;
    unfinished = unfinished ? unfinished : &results->checks[CHECK_COUNT - 1];
    unfinished->failure =
        arena_printf(results->arena, "%d of %d ranks had passed when the job ended with status %d",
                     unfinished->passes, results->ranks, job_status);
    return false;
}

static bool has_passed(const struct check_results *results, const struct check_result *check)
{
    return !check->failure && check->passes == results->ranks;
}

void check_results_append_text(const struct check_results *results, struct buf *out)
{
    int passed = 0;
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        const struct check_result *check = &results->checks[i];
        passed += has_passed(results, check);
        if (has_passed(results, check))
            buf_printf(out, "ok      %-14s %s\n", name_of(results, i), check->detail);
        else if (check->failure)
            buf_printf(out, "FAILED  %-14s %s\n", name_of(results, i), check->failure);
        else
            buf_printf(out, "not run %s\n", name_of(results, i));
    }
    buf_printf(out, "%d of %d checks passed with %s\n", passed, CHECK_COUNT, results->suite);
}

static void append_test_case(const struct check_results *results, size_t index, struct buf *out)
{
    const struct check_result *check = &results->checks[index];
    buf_printf(out, "    <testcase classname=\"slicerun\" name=\"%s\" time=\"%.3f\">",
               name_of(results, index), check->seconds);
    if (has_passed(results, check)) {
        buf_puts(out, "<system-out>");
        escape_xml(out, check->detail);
        buf_puts(out, "</system-out>");
    } else if (check->failure) {
        buf_puts(out, "<failure message=\"");
        escape_xml(out, check->failure);
        buf_puts(out, "\"/>");
    } else {
        buf_puts(out, "<skipped message=\"another check failed first\"/>");
    }
    buf_puts(out, "</testcase>\n");
}

void check_results_append_junit(const struct check_results *results, struct buf *out)
{
    int failures = 0;
    int passes = 0;
    double seconds = 0;
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        failures += results->checks[i].failure != NULL;
        passes += has_passed(results, &results->checks[i]);
        seconds += results->checks[i].seconds;
    }
    buf_puts(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"");
    escape_xml(out, results->suite);
    buf_printf(out, "\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"%.3f\">\n",
               CHECK_COUNT, failures, CHECK_COUNT - failures - passes, seconds);
    for (size_t i = 0; i < CHECK_COUNT; i++)
        append_test_case(results, i, out);
    buf_puts(out, "  </testsuite>\n</testsuites>\n");
}
