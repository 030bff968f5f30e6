#include "framework/script/scan.h"

#include "base/env.h"
#include "base/hash.h"
#include "base/text.h"
#include "framework/script/lexer.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_BLOCKS = 100,      /* Python's own limit */
    MAX_WORD = 256,        /* no longer name or string is a sign of anything */
    MAX_CALL_TOKENS = 200, /* searched for keywords, so that nested calls stay cheap */
};

/* How a name is looked up. A name of the file's own has that file's path instead. */
#define IMPORTED "import"
#define ATTRIBUTE "attribute"
#define WHOLE_MODULE "module"

struct word {
    char text[MAX_WORD];
};

struct block {
    size_t column;
    struct scope *scope;
    enum certainty certainty;
    bool is_class;
    bool is_skipped; /* the main block of an imported file */
};

struct scanner {
    struct arena *arena;
    const struct python_source *source;
    struct python_outline outline;
    struct scope *last_scope;
    struct lexer lexer;
    struct token token;

    struct env aliases;     /* from a local name to what it was imported as */
    struct strings starred; /* the modules of `from MODULE import *` */
    struct block blocks[MAX_BLOCKS];
    size_t depth;
    enum certainty certainty; /* of the statement being read */
    bool is_signature;        /* whose defaults a caller may replace */
    bool follows_decorator;
    bool has_main_block;
};

static uint64_t key_of(const char *space, const char *name, size_t size)
{
    return hash_bytes(hash_bytes(HASH_START, space, strlen(space) + 1), name, size) | 1;
}

uint64_t python_file_key(const char *path)
{
    return key_of(path, "", 0);
}

void scope_mention(struct arena *arena, struct scope *scope, struct mention mention)
{
    scope->mentions = arena_grow(arena, scope->mentions, scope->mention_count, sizeof mention);
    scope->mentions[scope->mention_count++] = mention;
}

void scope_sight(struct arena *arena, struct scope *scope, sign_set signs, struct sighting seen)
{
    if (signs && !scope->sightings)
        scope->sightings = arena_array(arena, SIGN_COUNT, sizeof seen);
    for (int sign = 0; sign < SIGN_COUNT; sign++) {
        if (signs & 1U << sign &&
            (!scope->sightings[sign].evidence || scope->sightings[sign].certainty < seen.certainty))
            scope->sightings[sign] = seen;
    }
}

static struct token take(struct scanner *s)
{
    struct token taken = s->token;
    s->token = lexer_next(&s->lexer);
    return taken;
}

static bool is_word(struct token token, const char *text)
{
    return token.kind != TOKEN_STRING && token_is(token, text);
}

static bool take_if(struct scanner *s, const char *text)
{
    if (!is_word(s->token, text))
        return false;
    take(s);
    return true;
}

static bool ends_statement(struct token token)
{
    return token.kind == TOKEN_END || token.kind == TOKEN_NEWLINE;
}

static struct word word_of(struct token token)
{
    struct word word;
    size_t size = token.size < MAX_WORD ? token.size : 0;
    memcpy(word.text, token.text, size);
    word.text[size] = '\0';
    return word;
}

static const char *text_of(const struct scanner *s, struct token token)
{
    return arena_strndup(s->arena, token.text, token.size);
}

static struct scope *current_scope(const struct scanner *s)
{
    return s->blocks[s->depth].scope;
}

static struct sighting sighting_at(const struct scanner *s, const char *what, int line)
{
    return (struct sighting){arena_printf(s->arena, "%s at %s:%d", what, s->source->path, line),
                             s->certainty};
}

static void sight(struct scanner *s, sign_set signs, const char *what, int line)
{
    if (signs)
        scope_sight(s->arena, current_scope(s), signs, sighting_at(s, what, line));
}

static void mention(struct scanner *s, uint64_t key, enum certainty at_most)
{
    scope_mention(s->arena, current_scope(s),
                  (struct mention){key, s->certainty < at_most ? s->certainty : at_most});
}

static void mention_parts(struct scanner *s, const char *space, const char *name)
{
    for (const char *end = name + strlen(name); name < end; name++) {
        size_t size = strcspn(name, ".");
        if (size > 0)
            mention(s, key_of(space, name, size), SURELY);
        name += size;
    }
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static void note_import(struct scanner *s, const char *name, struct token token)
{
    struct python_outline *outline = &s->outline;
    struct python_import import = {name, current_scope(s),
                                   sighting_at(s, word_of(token).text, token.line)};
    outline->imports = arena_grow(s->arena, outline->imports, outline->import_count, sizeof import);
    outline->imports[outline->import_count++] = import;
    scope_sight(s->arena, import.scope, signs_of_import(name), import.sighting);
}

/* The list after "import". `parent` is the module after "from", or NULL. */
static void read_imported_names(struct scanner *s, const char *parent)
{
    if (parent && take_if(s, "*") && !strings_contain(s->starred, parent))
        strings_push(s->arena, &s->starred, parent);
    take_if(s, "(");
    while (s->token.kind == TOKEN_NAME) {
        struct token token = take(s);
        const char *name = text_of(s, token);
        const char *dot = parent && text_ends_with(parent, ".") ? "" : ".";
        const char *full = parent ? arena_printf(s->arena, "%s%s%s", parent, dot, name) : name;
        note_import(s, full, token);
        if (take_if(s, "as") && s->token.kind == TOKEN_NAME) {
            env_set(s->arena, &s->aliases, text_of(s, take(s)), full);
            if (!s->source->is_main) /* another file may import it by its new name */
                mention(s, key_of(IMPORTED, last_part(name), strlen(last_part(name))), PERHAPS);
        } else {
            const char *head = arena_strndup(s->arena, name, strcspn(name, "."));
            env_set(s->arena, &s->aliases, head, parent ? full : head);
        }
        if (!take_if(s, ","))
            return;
    }
}

static void read_from(struct scanner *s)
{
    if (s->token.kind != TOKEN_NAME)
        return;
    struct token module = take(s);
    if (take_if(s, "import")) { /* and not "yield from" or "raise from" */
        note_import(s, text_of(s, module), module);
        read_imported_names(s, text_of(s, module));
    }
}

/* Looks at what follows a name or a string, and takes nothing. */
static void read_setting(struct scanner *s, struct token key)
{
    struct lexer ahead = s->lexer;
    struct token link = is_word(s->token, "]") ? lexer_next(&ahead) : s->token;
    bool is_pair = key.kind == TOKEN_STRING && (is_word(link, ":") || is_word(link, ","));
    if (s->is_signature || !(is_pair || is_word(link, "=")))
        return;
    struct token value = lexer_next(&ahead);
    if (value.kind != TOKEN_STRING && !is_word(value, "True"))
        return;
    struct word name = word_of(key);
    struct word text = word_of(value);
    sign_set signs = signs_of_setting(name.text, text.text);
    if (value.kind == TOKEN_STRING && signs & (1U << SIGN_GPU_ONLY | 1U << SIGN_CUDA_NAMED))
        sight(s, signs, arena_printf(s->arena, "%s=\"%s\"", name.text, text.text), key.line);
    else
        sight(s, signs, name.text, key.line);
}

/* Those of the call whose bracket is the current token. Takes nothing. */
static void read_keywords(struct scanner *s, const char *callee)
{
    struct lexer ahead = s->lexer;
    struct token key = s->token;
    struct token link = s->token;
    for (int count = 0; count < MAX_CALL_TOKENS && ahead.depth >= s->lexer.depth; count++) {
        struct token value = lexer_next(&ahead);
        if (ahead.depth == s->lexer.depth && value.kind == TOKEN_STRING && is_word(link, "=")) {
            struct word name = word_of(key);
            struct word text = word_of(value);
            sign_set signs = signs_of_keyword(callee, name.text, text.text);
            if (signs)
                sight(s, signs, arena_printf(s->arena, "%s=\"%s\"", name.text, text.text),
                      key.line);
        }
        key = link;
        link = value;
    }
}

static void read_call(struct scanner *s, const char *name, struct token callee, sign_set possible)
{
    if (signs_may_have_keywords(name))
        read_keywords(s, name);
    struct lexer ahead = s->lexer;
    struct token first = lexer_next(&ahead);
    struct word argument = word_of(first);
    bool has_string = first.kind == TOKEN_STRING;
    if (has_string &&
        (text_equal(name, "importlib.import_module") || text_equal(name, "__import__")))
        note_import(s, text_of(s, first), first);
    sign_set signs = signs_of_call(name, has_string ? argument.text : NULL) & possible;
    struct word written = word_of(callee);
    if (signs & ~signs_of_call(name, NULL))
        sight(s, signs, arena_printf(s->arena, "%s(\"%s\")", written.text, argument.text),
              callee.line);
    else
        sight(s, signs, written.text, callee.line);
}

/* With these a file can call any of its functions without naming it. */
static bool is_reflection(const struct scanner *s, const char *name)
{
    struct lexer ahead = s->lexer;
    if (text_equal(name, "vars"))
        return is_word(s->token, "(") && is_word(lexer_next(&ahead), ")");
    return strings_contain(STRINGS("globals", "locals", "eval", "fire.Fire", "sys.modules"), name);
}

static void read_own_name(struct scanner *s, const char *name, int line)
{
    size_t head = strcspn(name, ".");
    mention(s, key_of(s->source->path, name, head), SURELY);
    if (s->starred.count > 0)
        mention(s, key_of(IMPORTED, name, head), SURELY);
    for (size_t i = 0; i < s->starred.count; i++) {
        char full[2 * MAX_WORD];
        if (snprintf(full, sizeof full, "%s.%s", s->starred.items[i], name) < (int)sizeof full)
            sight(s, signs_of_name(full) & ~(1U << SIGN_LIGHTNING_PART), name, line);
    }
}

static void read_name(struct scanner *s, struct token token)
{
    struct word written = word_of(token);
    size_t head = strcspn(written.text, ".");
    const char *origin =
        env_get(s->aliases, word_of((struct token){.text = token.text, .size = head}).text);
    char name[2 * MAX_WORD];
    snprintf(name, sizeof name, "%s%s", origin ? origin : "", written.text + (origin ? head : 0));
    bool is_call = is_word(s->token, "(");

    mention_parts(s, ATTRIBUTE, written.text + head);
    if (origin)
        mention_parts(s, IMPORTED, name);
    else if (head > 0)
        read_own_name(s, name, token.line);
    if (origin && !is_call) /* as in getattr(module, name) */
        mention(s, key_of(WHOLE_MODULE, last_part(name), strlen(last_part(name))), PERHAPS);
    if (is_reflection(s, name))
        mention(s, key_of(s->source->path, "*", 1), PERHAPS);
    /* The script may have a haiku() of its own. */
    sign_set possible = origin ? ~0U : ~(1U << SIGN_JAX_CALLED | 1U << SIGN_JAX_COMPILED);
    if (origin || is_call)
        sight(s, signs_of_name(name) & possible, written.text, token.line);
    if (is_call)
        read_call(s, name, token, possible);
    else
        read_setting(s, token);
}

/* The key of the name under which the file is imported. */
static uint64_t module_key(const char *path)
{
    const char *end = path + strlen(path);
    end -= text_ends_with(path, "/__init__.py") ? strlen("/__init__.py")
           : text_ends_with(path, ".py")        ? strlen(".py")
                                                : 0;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return key_of(WHOLE_MODULE, start, (size_t)(end - start));
}

/* A library may call any method of an object, and anything that a decorator has handed to it. It
 * may also find the script's subclasses of its own classes, as unittest does. */
static struct scope *open_scope(struct scanner *s, struct token name, bool is_subclass)
{
    const char *path = s->source->path;
    struct scope *scope = arena_array(s->arena, 1, sizeof *scope);
    s->last_scope = s->last_scope->next = scope;
    scope->parent = current_scope(s);
    if (s->blocks[s->depth].is_class) {
        scope->keys[0] = key_of(ATTRIBUTE, name.text, name.size);
        scope->unasked = token_is(name, "__init__") || token_is(name, "forward") ? SURELY : PERHAPS;
        return scope;
    }
    scope->keys[0] = key_of(path, name.text, name.size);
    scope->keys[1] = key_of(path, "*", 1);
    if (!s->source->is_main) {
        scope->keys[2] = key_of(IMPORTED, name.text, name.size);
        scope->keys[3] = module_key(path);
    }
    scope->unasked = s->follows_decorator || (is_subclass && s->source->is_main) ? PERHAPS : NEVER;
    return scope;
}

static bool is_one_of(struct token token, struct strings words)
{
    return token.kind == TOKEN_NAME && strings_contain(words, word_of(token).text);
}

static bool statement_has(const struct scanner *s, struct strings words)
{
    struct lexer ahead = s->lexer;
    for (struct token token = s->token; !ends_statement(token); token = lexer_next(&ahead)) {
        if (is_one_of(token, words))
            return true;
    }
    return false;
}

static bool is_main_test(const struct scanner *s)
{
    struct lexer ahead = s->lexer;
    struct token first = lexer_next(&ahead);
    return is_word(s->token, "if") &&
           (token_is(first, "__name__") || token_is(first, "__main__")) &&
           is_word(lexer_next(&ahead), "=");
}

static bool is_type_checking_test(const struct scanner *s)
{
    struct lexer ahead = s->lexer;
    return is_word(s->token, "if") &&
           is_one_of(lexer_next(&ahead), STRINGS("TYPE_CHECKING", "typing.TYPE_CHECKING")) &&
           is_word(lexer_next(&ahead), ":");
}

static bool may_skip_block(const struct scanner *s)
{
    if (is_word(s->token, "with"))
        return statement_has(s, STRINGS("suppress", "contextlib.suppress"));
    if (is_word(s->token, "for"))
        return statement_has(s, STRINGS("torch.cuda.device_count", "cuda.device_count"));
    return is_one_of(s->token, STRINGS("if", "elif", "else", "try", "except", "case"));
}

static void open_block(struct scanner *s)
{
    struct block block = s->blocks[s->depth];
    block.column = s->token.column;
    bool is_class = is_word(s->token, "class");
    if (is_class || is_word(s->token, "def")) {
        take(s);
        if (s->token.kind != TOKEN_NAME)
            return;
        struct token name = take(s);
        block.scope = open_scope(s, name, is_class && is_word(s->token, "("));
        block.certainty = SURELY;
        block.is_class = is_class;
        s->is_signature = true;
    } else if (is_main_test(s)) {
        s->has_main_block = true;
        block.is_skipped = !s->source->is_main;
    } else if (may_skip_block(s)) {
        block.certainty = is_type_checking_test(s) || block.certainty == NEVER ? NEVER : PERHAPS;
    } else {
        return;
    }
    if (s->depth + 1 < MAX_BLOCKS)
        s->blocks[++s->depth] = block;
}

/* What follows a `return` in a branch may not run. */
static void note_return(struct scanner *s)
{
    for (size_t i = s->depth; i > 0 && s->blocks[i].scope == current_scope(s); i--) {
        if (s->blocks[i].certainty == SURELY)
            s->blocks[i].certainty = PERHAPS;
    }
}

/* An f-string may hold a call, and so may what is given to exec or cProfile.run. */
static void read_calls_in_string(struct scanner *s, struct token string)
{
    size_t start = 0;
    for (size_t i = 0; i < string.size; i++) {
        if (string.text[i] == '(' && i > start) {
            mention(s, key_of(s->source->path, string.text + start, i - start), PERHAPS);
            mention(s, key_of(IMPORTED, string.text + start, i - start), PERHAPS);
        }
        if (!isalnum((unsigned char)string.text[i]) && string.text[i] != '_')
            start = i + 1;
    }
}

/* Unlike a test of it, this stops the script where there is no GPU. */
static void read_assertion(struct scanner *s)
{
    if (is_word(s->token, "torch.cuda.is_available"))
        sight(s, 1U << SIGN_CUDA_USED, "assert torch.cuda.is_available()", s->token.line);
}

static void read_tokens(struct scanner *s)
{
    bool is_docstring = s->token.kind == TOKEN_STRING;
    while (!ends_statement(s->token)) {
        struct token token = take(s);
        if (token.kind == TOKEN_STRING) {
            if (!is_docstring)
                read_calls_in_string(s, token);
            struct word text = word_of(token);
            sight(s, signs_of_string(text.text, is_word(s->token, "]")), text.text, token.line);
            read_setting(s, token);
        } else if (token_is(token, "import")) {
            read_imported_names(s, NULL);
        } else if (token_is(token, "from")) {
            read_from(s);
        } else if (token_is(token, "return")) {
            note_return(s);
        } else if (token_is(token, "assert")) {
            read_assertion(s);
        } else if (token.kind == TOKEN_NAME && !isdigit((unsigned char)*token.text)) {
            read_name(s, token);
        }
    }
}

static void read_statement(struct scanner *s)
{
    while (s->depth > 0 && s->blocks[s->depth].column >= s->token.column)
        s->depth--;
    if (s->blocks[s->depth].is_skipped) {
        while (!ends_statement(s->token))
            take(s);
        return;
    }
    size_t column = s->token.column;
    if (take_if(s, "async"))
        s->token.column = column;
    s->is_signature = false;
    bool is_main_block = is_main_test(s);
    open_block(s);
    s->follows_decorator = is_word(s->token, "@");
    s->certainty = s->blocks[s->depth].certainty;
    if (s->certainty == SURELY && !is_main_block &&
        statement_has(s, STRINGS("if", "and", "or", "lambda")))
        s->certainty = PERHAPS;
    if (!s->blocks[s->depth].is_skipped)
        read_tokens(s);
    while (!ends_statement(s->token))
        take(s);
}

static void start(struct scanner *s)
{
    s->lexer = lexer_start(s->source->text, s->source->size);
    s->last_scope = arena_array(s->arena, 1, sizeof *s->last_scope);
    s->last_scope->keys[0] = python_file_key(s->source->path);
    s->last_scope->unasked = s->source->is_main ? SURELY : NEVER;
    s->outline = (struct python_outline){.top = s->last_scope};
    s->blocks[0] = (struct block){.scope = s->last_scope, .certainty = SURELY};
    take(s);
}

/* A function may use a name that is imported further down. */
static void learn_aliases(struct scanner *s)
{
    for (start(s); s->token.kind != TOKEN_END;) {
        struct token token = take(s);
        if (is_word(token, "import"))
            read_imported_names(s, NULL);
        else if (is_word(token, "from"))
            read_from(s);
    }
}

struct python_outline python_scan(struct arena *arena, const struct python_source *source)
{
    struct scanner s = {.arena = arena, .source = source};
    learn_aliases(&s);
    for (start(&s); s.token.kind != TOKEN_END;) {
        if (s.token.kind == TOKEN_NEWLINE)
            take(&s);
        else
            read_statement(&s);
    }
    if (source->function && !s.has_main_block) {
        s.depth = 0;
        s.certainty = SURELY;
        s.starred = (struct strings){0}; /* the task calls only what the script names */
        read_name(&s, (struct token){TOKEN_NAME, source->function, strlen(source->function), 1, 0});
    }
    return s.outline;
}
