#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char BYTE_UNITS[] = "KMGT";

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_is_empty(const char *text)
{
    return !text || !*text;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    size_t suffix_size = strlen(suffix);
    return size >= suffix_size && strcmp(text + size - suffix_size, suffix) == 0;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

const char *text_last_lines(const char *text, int count)
{
    const char *start = text + strlen(text);
    if (start > text && start[-1] == '\n')
        start--;
    while (start > text && (start[-1] != '\n' || --count > 0))
        start--;
    return start;
}

const char *text_plural(long count)
{
    return count == 1 ? "" : "s";
}

bool text_to_int(const char *text, int min, int max, int *value)
{
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    long parsed = strtol(text, &end, 10);
    if (errno || *end || parsed < min || parsed > max)
        return false;
    *value = (int)parsed;
    return true;
}

bool text_to_bool(const char *text, bool *value)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (strcasecmp(text, WORDS[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool text_to_bytes(const char *text, int64_t *bytes)
{
    char *end;
    double amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");

    const char *unit = *end ? strchr(BYTE_UNITS, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        amount *= (double)(1LL << (10 * (unit - BYTE_UNITS + 1)));
        end += tolower((unsigned char)end[1]) == 'i' ? 2 : 1;
    }
    if ((*end && strcasecmp(end, "b") != 0) || amount > 0x1p60)
        return false;
    *bytes = (int64_t)amount;
    return true;
}

struct byte_count text_from_bytes(int64_t bytes)
{
    struct byte_count count;
    snprintf(count.text, sizeof count.text, "%lldB", (long long)bytes);
    double amount = (double)bytes;
    for (const char *unit = BYTE_UNITS; *unit && amount >= 1024; unit++) {
        amount /= 1024;
        snprintf(count.text, sizeof count.text, "%.2f%c", amount, *unit);
    }
    return count;
}

size_t text_utf8_length(const char *text, size_t available)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    size_t length = 2U + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || length > available)
        return 0;

    uint32_t point = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

void text_shell_quote(struct buf *out, const char *word)
{
    bool plain = *word != '\0';
    for (const char *c = word; *c; c++)
        plain = plain && (isalnum((unsigned char)*c) || strchr("%+,-./:@_", *c));
    if (plain) {
        buf_puts(out, word);
        return;
    }
    buf_putc(out, '\'');
    for (const char *c = word; *c; c++) {
        if (*c == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *c);
    }
    buf_putc(out, '\'');
}

void text_shell_quote_all(struct buf *out, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf_puts(out, i ? " " : "");
        text_shell_quote(out, words[i]);
    }
}

enum { LONGEST_WORD = 64 };

static int fold(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Swapping two neighbours is the commonest slip, so it counts as one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_size = strlen(a);
    size_t b_size = strlen(b);
    if (a_size > LONGEST_WORD || b_size > LONGEST_WORD)
        return SIZE_MAX;

    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1]; /* between the first i of a and j of b */
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = smaller(cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])),
                                  smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            bool is_swap = i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                           fold(a[i - 2]) == fold(b[j - 1]);
            cost[i][j] = is_swap ? smaller(best, cost[i - 2][j - 2] + 1) : best;
        }
    }
    return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->typed, candidate);
    bool is_close = distance <= 1 + strlen(candidate) / 4;
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
