/* Splits Python source into just enough tokens to find imports and calls. It never fails: what is
 * not Python comes out as punctuation. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE, /* the end of a statement: a semicolon, or a line end outside brackets */
    TOKEN_NAME,    /* a name or number, with any dots in it or before it */
    TOKEN_STRING,  /* without its quotes */
    TOKEN_OTHER,   /* one character */
};

struct token {
    enum token_kind kind;
    const char *text;
    size_t size;
    int line;
    size_t column; /* in bytes, from 0 */
};

struct lexer {
    const char *next;
    const char *end;
    const char *line_start;
    int line;
    int depth;
};

struct lexer lexer_start(const char *source, size_t size);
struct token lexer_next(struct lexer *lexer);

bool token_is(struct token token, const char *text);
