/* Reads the numbers and names in a message. */
#include "explain/passage.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { REACH = 600, MAX_VALUE = 256, MAX_DIGITS = 9 };

static bool read_word(struct arena *arena, const char *text, struct fact *fact)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || (text[size] && strchr("_-+.:/[]", text[size])))
        size++;
    while (size > 0 && strchr(".:", text[size - 1]))
        size--;
    fact->text = arena_strndup(arena, text, size);
    return size > 0;
}

static bool read_number(const char *text, struct fact *fact)
{
    size_t digits = strspn(text, "0123456789");
    fact->number = strtol(text, NULL, 10);
    return digits > 0 && digits <= MAX_DIGITS;
}

/* "rank 1" or "ranks 0, 2, 3". */
static bool read_ranks(struct arena *arena, const char *text, struct fact *fact)
{
    SCOPED_BUF list = {0};
    text += strspn(text, "ranks ");
    for (struct fact rank; text && read_number(text, &rank);) {
        buf_printf(&list, "%s%d", list.size ? ", " : "", (int)rank.number);
        text = text_after(text + strspn(text, "0123456789"), ", ");
    }
    fact->text = arena_copy_buf(arena, &list);
    return list.size > 0;
}

static bool read_value(struct arena *arena, const char *text, struct fact *fact)
{
    text += strspn(text, fact->type == FACT_WORD ? " :=('\"`" : " :=(.");
    switch (fact->type) {
    case FACT_BYTES:
        fact->number = size_read(text);
        return fact->number >= 0;
    case FACT_NUMBER:
        return read_number(text, fact);
    case FACT_RANKS:
        return read_ranks(arena, text, fact);
    case FACT_WORD:
        break;
    }
    return read_word(arena, text, fact);
}

static void apply(struct arena *arena, const struct passage *passage, size_t from, size_t to,
                  const struct fact_rule *rule, struct finding *finding)
{
    struct pattern pattern;
    pattern_compile(rule->pattern, &pattern);
    for (size_t place = from; place < to && !finding_fact(finding, rule->key); place++) {
        size_t end = passage_match(passage, place, &pattern);
        if (!end)
            continue;
        size_t offset = (size_t)passage->at[end - 1] + 1;
        offset += passage->text[offset] == '_' && text_ends_with(rule->pattern, "_");
        char text[MAX_VALUE];
        passage_copy(passage, offset, offset + sizeof text, text, sizeof text);
        struct fact fact = {.key = rule->key, .type = rule->type};
        if (read_value(arena, text, &fact))
            finding_add_fact(finding, fact);
    }
}

void message_facts_read(struct arena *arena, const struct passage *passage, size_t place,
                        struct finding *finding)
{
    size_t line_start = passage_line_start(passage, passage->at[place]);
    size_t from = place;
    while (from > 0 && passage->at[from - 1] >= line_start)
        from--;
    size_t to = place + REACH < passage->key_size ? place + REACH : passage->key_size;
    for (const struct fact_rule *rule = finding->kind->facts; rule && rule->key; rule++)
        apply(arena, passage, from, to, rule, finding);
}
