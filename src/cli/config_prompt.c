/* Asks one question on standard error, until standard input gives a good answer. */
#include "cli/config_wizard.h"

#include "base/text.h"
#include "config/node.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_LINE = 4096, MAX_PIPED_MISTAKES = 20 };

static const char *read_line(struct arena *arena, struct error *err)
{
    char line[MAX_LINE + 2];
    bool is_read = fgets(line, sizeof line, stdin);
    /* A terminal has echoed the answer, and the end of its line. */
    if (!is_read || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    if (!is_read)
        error_usage(err, "the input ended before the last question, so nothing was written");
    else if (!strchr(line, '\n') && !feof(stdin))
        error_usage(err, "an answer is not text of up to %d bytes, so nothing was written",
                    MAX_LINE);
    else
        return text_trim(arena_strdup(arena, line));
    error_hint(err, "`slicerun config default` writes a config without asking");
    return NULL;
}

/* Each of these returns what is wrong with the answer, or NULL. */

static const char *take_choice(struct arena *arena, const struct prompt *prompt, const char *text,
                               struct node *answer)
{
    struct strings choices = strings_split(arena, prompt->choices, '|');
    int number;
    struct suggestion suggestion = {.typed = text};
    if (text_to_int(text, 1, (int)choices.count, &number))
        suggestion.typed = choices.items[number - 1];
    for (size_t i = 0; i < choices.count; i++)
        suggestion_offer(&suggestion, choices.items[i]);
    *answer = node_text(suggestion.best);
    if (suggestion.best && suggestion.distance == 0)
        return NULL;
    return arena_printf(arena, "Answer one of %s.", strings_join(arena, choices, ", "));
}

static const char *take_number(struct arena *arena, const struct prompt *prompt, const char *text,
                               struct node *answer)
{
    int number;
    if (!text_to_int(text, prompt->min, prompt->max, &number))
        return arena_printf(arena, "Answer a whole number from %d to %d.", prompt->min,
                            prompt->max);
    if (prompt->multiple_of && number % prompt->multiple_of != 0)
        return arena_printf(arena, "Answer a multiple of %d.", prompt->multiple_of);
    *answer = node_int(arena, number);
    return NULL;
}

static const char *take_word(const char *text, struct node *answer)
{
    const char *end = text;
    while (isgraph((unsigned char)*end))
        end++;
    *answer = node_text(text);
    return *text && !*end ? NULL : "Answer one word, in ASCII.";
}

static const char *take(struct arena *arena, const struct prompt *prompt, const char *text,
                        struct node *answer)
{
    if (prompt->omitted && strcasecmp(text, prompt->omitted) == 0) {
        *answer = node_text(NULL);
        return NULL;
    }
    if (prompt->choices)
        return take_choice(arena, prompt, text, answer);
    return prompt->max ? take_number(arena, prompt, text, answer) : take_word(text, answer);
}

int prompt_ask(struct arena *arena, const struct prompt *prompt, struct node *answer,
               struct error *err)
{
    for (int mistakes = 0; mistakes < MAX_PIPED_MISTAKES; mistakes += !isatty(STDIN_FILENO)) {
        fprintf(stderr, "%s%s%s: ", prompt->text,
                prompt->choices ? arena_printf(arena, " (%s)", prompt->choices) : "",
                prompt->offer ? arena_printf(arena, " [%s]", prompt->offer) : "");
        const char *text = read_line(arena, err);
        if (!text)
            return -1;
        const char *mistake =
            take(arena, prompt, *text || !prompt->offer ? text : prompt->offer, answer);
        if (!mistake)
            return 0;
        fprintf(stderr, "%s\n", mistake);
    }
    error_usage(err, "%d answers in a row were wrong, so nothing was written", MAX_PIPED_MISTAKES);
    return error_hint(err, "give one answer a line; an empty line takes the default");
}

struct node prompt_default(struct arena *arena, const struct prompt *prompt)
{
    struct node answer = {0};
    take(arena, prompt, prompt->offer, &answer);
    return answer;
}

bool prompt_accepts(struct arena *arena, const struct prompt *prompt, const char *text)
{
    struct node answer;
    return !take(arena, prompt, text, &answer);
}
