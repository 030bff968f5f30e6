#include "framework/script/lexer.h"

#include <ctype.h>
#include <string.h>

static bool is_ahead(const struct lexer *lexer, const char *text, size_t size)
{
    return (size_t)(lexer->end - lexer->next) >= size && memcmp(lexer->next, text, size) == 0;
}

struct lexer lexer_start(const char *source, size_t size)
{
    struct lexer lexer = {.next = source, .end = source + size, .line = 1};
    if (is_ahead(&lexer, "\xef\xbb\xbf", 3))
        lexer.next += 3;
    lexer.line_start = lexer.next;
    return lexer;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* Takes one character, counting CRLF as one. */
static void advance(struct lexer *lexer)
{
    if (lexer->next == lexer->end)
        return;
    lexer->next += is_ahead(lexer, "\r\n", 2);
    if (is_line_end(*lexer->next++)) {
        lexer->line++;
        lexer->line_start = lexer->next;
    }
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->next < lexer->end) {
        char c = *lexer->next;
        if (c == '#') {
            while (lexer->next < lexer->end && !is_line_end(*lexer->next))
                lexer->next++;
        } else if (c == '\\') {
            advance(lexer);
            advance(lexer);
        } else if (is_line_end(c) ? lexer->depth > 0 : isspace((unsigned char)c)) {
            advance(lexer);
        } else {
            return;
        }
    }
}

static void read_string(struct lexer *lexer, struct token *token)
{
    const char quotes[] = {*lexer->next, *lexer->next, *lexer->next};
    size_t width = is_ahead(lexer, quotes, 3) ? 3 : 1;
    lexer->next += width;
    token->text = lexer->next;
    while (lexer->next < lexer->end && !is_ahead(lexer, quotes, width) &&
           (width == 3 || !is_line_end(*lexer->next))) {
        if (*lexer->next == '\\')
            advance(lexer);
        advance(lexer);
    }
    token->size = (size_t)(lexer->next - token->text);
    if (is_ahead(lexer, quotes, width))
        lexer->next += width;
}

static bool is_name_part(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (unsigned char)c >= 0x80;
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

struct token lexer_next(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = {.text = lexer->next,
                          .line = lexer->line,
                          .column = (size_t)(lexer->next - lexer->line_start)};
    if (lexer->next == lexer->end)
        return token;

    if (lexer->end - lexer->next > 1 && *lexer->next == 'f' && is_quote(lexer->next[1]))
        lexer->next++;
    char c = *lexer->next;
    if (is_quote(c)) {
        token.kind = TOKEN_STRING;
        read_string(lexer, &token);
        return token;
    }
    if (is_name_part(c)) {
        token.kind = TOKEN_NAME;
        while (lexer->next < lexer->end && is_name_part(*lexer->next))
            lexer->next++;
    } else {
        token.kind = is_line_end(c) || c == ';' ? TOKEN_NEWLINE : TOKEN_OTHER;
        if (c == '(' || c == '[' || c == '{')
            lexer->depth++;
        else if ((c == ')' || c == ']' || c == '}') && lexer->depth > 0)
            lexer->depth--;
        advance(lexer);
    }
    token.size = (size_t)(lexer->next - token.text);
    return token;
}

bool token_is(struct token token, const char *text)
{
    return token.size == strlen(text) && memcmp(token.text, text, token.size) == 0;
}
