/* Tells a message from source code or prose that only has its words. */
#include "explain/passage.h"

#include "base/compiler.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { CLAUSE_REACH = 20 };

/* Before the words, on their line. */
static const char *const CUES[] = {
    /* Code and commands. */
    "raise ",
    "except ",
    "print(",
    ".warn(",
    ".warning(",
    ".info(",
    "assert ",
    "assertRaises",
    "pytest.raises",
    "if \"",
    "if '",
    "grep ",
    "echo ",
    "slicerun explain",
    /* Advice. */
    "whether",
    "if you see",
    "if you get",
    "if you hit",
    "if you encounter",
    "if it says",
    "if it fails",
    "if this fails",
    "in case of",
    "to avoid",
    "to prevent",
    "work around",
    "workaround for",
    "you may see",
    "you might see",
    "watching for",
    "checking for",
    "looking for",
    "searching for",
    "no sign of",
    "will retry on",
    "retry_on",
    "tip:",
    "todo",
    "e.g.",
    /* A model's input and output. */
    "prompt:",
    "prompt=",
    "\"prompt\"",
    "sample:",
    "generated:",
    "generated text",
    "completion:",
    "prediction:",
    "question:",
    "answer:",
};

/* Just before the words. */
static const char *const CONDITIONS[] = {" if the ",   " if a ",   " if this ",
                                         " when the ", " when a ", " in case "};

static const char *const RETRIES[] = {"retrying", "will retry", "trying again"};

/* Anywhere on the line: its writer carries on, or names another cause. */
static const char *const REPRIEVES[] = {
    "dlerror",
    "Could not load dynamic library",
    "Failed to load image Python extension",
    ", ignoring",
    "bearer token",
    "not for lack of memory",
    "Killed: 0",
    "Killed: false",
    "Killed\": false",
    "Killed=false",
};

static bool has_any(const char *text, const char *const *phrases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(text, phrases[i]))
            return true;
    }
    return false;
}

/* Python quotes the source under each frame, two columns further in, whatever the rank's prefix. */
static bool is_under_frame(const struct passage *passage, size_t start, const char *line)
{
    size_t end = start - (start > 0);
    end -= end > 0 && passage->text[end - 1] == '\r';
    char above[MAX_LINE_REACH];
    passage_copy(passage, passage_line_start(passage, end), end, above, sizeof above);
    const char *frame = strstr(above, "  File \"");
    return frame && strlen(line) > (size_t)(frame - above) &&
           text_after(line + (frame - above), "    ") && !strstr(line, "  File \"");
}

/* A comment, a line of a long string, or a numbered line as IPython and Rich show source. */
static bool is_source(const char *line)
{
    const char *first = line + strspn(line, " ");
    bool is_indented = first - line >= 4;
    first += is_indented && *first == 'f';
    if (is_indented && (*first == '\'' || *first == '"'))
        return !strstr(first, "\": "); /* which is JSON */
    if (text_after(first, "# "))
        return true;
    const char *number = line + strspn(line, " ->│❱");
    size_t digits = strspn(number, "0123456789");
    const char *code = number + digits;
    return number > line && digits > 0 && (text_after(code, "     ") || text_after(code, " │"));
}

static bool ends_in_test_name(const char *before)
{
    const char *name = before + strlen(before);
    while (name > before && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
        name--;
    return text_after(name, "test_");
}

static bool is_supposed(const char *before)
{
    size_t size = strlen(before);
    return has_any(before + (size > CLAUSE_REACH ? size - CLAUSE_REACH : 0), CONDITIONS,
                   COUNT_OF(CONDITIONS));
}

/* A saved notebook has each line of output as a JSON string, indented like one in source code. */
static const char *unquote(const struct passage *passage, size_t end, const char *line)
{
    const char *inside = text_after(line + strspn(line, " "), "\"");
    return inside && passage_line_end_is_escaped(passage, end) ? inside : line;
}

enum tone tone_of(const struct passage *passage, size_t from, size_t to)
{
    size_t start = passage_line_start(passage, from);
    size_t end = passage_line_end(passage, to);
    char before[MAX_LINE_REACH + 2];
    char line[2 * MAX_LINE_REACH];
    passage_copy(passage, start, from, before, sizeof before);
    passage_copy(passage, start, end, line, sizeof line);
    /* Once an error has been announced, any advice is part of it. */
    bool is_announced = strstr(before, "Error: ") && !strstr(before, "raise ");
    if ((!is_announced && (has_any(before, CUES, COUNT_OF(CUES)) || is_supposed(before))) ||
        has_any(line, REPRIEVES, COUNT_OF(REPRIEVES)) || ends_in_test_name(before) ||
        is_source(unquote(passage, end, line)) || is_under_frame(passage, start, line))
        return TONE_MENTION;
    /* Some schedulers call all of stderr a warning. A job that outlives the loss of its backend
     * trains on the CPU. */
    bool is_warning = strcasestr(before, "warning") && !strstr(line, "RuntimeError: ");
    bool is_caught = is_warning || has_any(line, RETRIES, COUNT_OF(RETRIES));
    return is_caught && !strstr(line, "initialize backend") ? TONE_TOLERATED : TONE_PLAIN;
}
