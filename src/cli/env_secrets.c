#include "cli/env_secrets.h"

#include "base/secret.h"
#include "base/text.h"
#include "config/node.h"

#include <string.h>

#define SPACES " \t\r\n"

/* Wider than secret_is_named, since a report is posted in public. */
static bool names_a_secret(const char *name)
{
    struct strings signs = STRINGS("token", "secret", "pass", "key", "credential", "auth");
    for (size_t i = 0; name && i < signs.count; i++) {
        if (strcasestr(name, signs.items[i]))
            return true;
    }
    return false;
}

static bool holds_a_token(const char *word)
{
    for (const char *at = word; *at; at++) {
        if (secret_token_size(at))
            return true;
    }
    return false;
}

static void append_url(struct buf *out, const char *word, const char *rest)
{
    buf_append(out, word, (size_t)(rest - word));
    /* The last one, since people leave "@", "/" and "?" unescaped in passwords. */
    const char *at = strrchr(rest, '@');
    if (at)
        buf_puts(out, SECRET_MASK);
    rest = at ? at : rest;
    size_t size = strcspn(rest, "?#");
    buf_append(out, rest, size);
    if (rest[size])
        buf_puts(out, "?" SECRET_MASK);
}

/* Returns whether the next word is a secret too, as after `--token`. */
static bool append_word(struct arena *arena, struct buf *out, const char *word)
{
    const char *name = arena_strndup(arena, word, strcspn(word, "="));
    const char *scheme_end = strstr(word, "://");
    bool has_value = word[strlen(name)] && !strstr(name, "://");
    if (has_value && names_a_secret(name))
        buf_printf(out, "%s=" SECRET_MASK, name);
    else if (holds_a_token(word))
        buf_puts(out, SECRET_MASK);
    else if (scheme_end)
        append_url(out, word, scheme_end + strlen("://"));
    else
        buf_puts(out, word);
    return text_equal(word, "Bearer") || (*word == '-' && !has_value && names_a_secret(name));
}

struct node secrets_mask_text(struct arena *arena, const char *text)
{
    if (!text)
        return node_text(NULL);
    SCOPED_BUF out = {0};
    for (bool is_secret = false; *text;) {
        size_t spaces = strspn(text, SPACES);
        size_t size = strcspn(text + spaces, SPACES);
        buf_append(&out, text, spaces);
        is_secret = append_word(
            arena, &out, is_secret ? SECRET_MASK : arena_strndup(arena, text + spaces, size));
        text += spaces + size;
    }
    for (size_t i = 0; i < out.size;) {
        size_t size = text_utf8_length(out.data + i, out.size - i);
        if (size == 0)
            out.data[i++] = '?';
        i += size;
    }
    return node_text(arena_copy_buf(arena, &out));
}

struct node secrets_mask_quotes(struct arena *arena, const char *message)
{
    const char *first = strchr(message, '\'');
    const char *last = strrchr(message, '\'');
    if (first != last)
        message =
            arena_printf(arena, "%.*s'" SECRET_MASK "%s", (int)(first - message), message, last);
    return secrets_mask_text(arena, message);
}

static struct node mask_tree(struct arena *arena, struct node node)
{
    if (node.kind == NODE_SCALAR) {
        const char *masked = secrets_mask_text(arena, node.text).text;
        return text_equal(masked, node.text) ? node : node_text(masked);
    }
    struct node *children = arena_array(arena, node.count, sizeof *children);
    for (size_t i = 0; i < node.count; i++) {
        bool is_value = node.kind == NODE_MAP && i % 2 == 1;
        children[i] = is_value && names_a_secret(node.children[i - 1].text)
                          ? node_text(SECRET_MASK)
                          : mask_tree(arena, node.children[i]);
    }
    node.children = children;
    return node;
}

static const char *mask_assignment(struct arena *arena, const char *assignment)
{
    const char *name = arena_strndup(arena, assignment, strcspn(assignment, "="));
    return secret_spares_variable(name) ? assignment : arena_printf(arena, "%s=" SECRET_MASK, name);
}

struct node secrets_mask_config(struct arena *arena, const struct config *config)
{
    struct strings commands = {0};
    struct strings assignments = {0};
    for (size_t i = 0; i < config->commands.count; i++)
        strings_push(arena, &commands, SECRET_MASK);
    for (size_t i = 0; i < config->tpu_env.count; i++)
        strings_push(arena, &assignments, mask_assignment(arena, config->tpu_env.items[i]));

    struct node map = config->root;
    if (commands.count > 0)
        node_set(arena, &map, "commands", node_list(arena, commands));
    if (assignments.count > 0)
        node_set(arena, &map, "tpu_env", node_list(arena, assignments));
    return mask_tree(arena, map);
}

/* Output is masked a line at a time, so each line of a value is a secret of its own. */
static void add_value(struct arena *arena, struct secrets *secrets, const char *value)
{
    enum { SHORTEST = 6 }; /* hiding each "1" or "true" would leave nothing to read */
    struct strings lines = strings_split(arena, value ? value : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        if (strlen(lines.items[i]) >= SHORTEST)
            strings_push(arena, &secrets->values, lines.items[i]);
    }
}

static void add_assigned(struct arena *arena, struct secrets *secrets, struct env env,
                         struct strings assignments)
{
    for (size_t i = 0; i < assignments.count; i++) {
        const char *assignment = assignments.items[i];
        size_t size = strcspn(assignment, "=");
        const char *name = arena_strndup(arena, assignment, size);
        if (!secret_spares_variable(name))
            add_value(arena, secrets,
                      assignment[size] ? assignment + size + 1 : env_get(env, name));
    }
}

struct secrets secrets_gather(struct arena *arena, struct env env, struct strings assignments,
                              const char *config_file)
{
    struct config config;
    struct error ignored = {0};
    struct secrets secrets = {.hides_quotes =
                                  config_load(arena, config_file, env, &config, &ignored) < 0};
    if (!secrets.hides_quotes)
        add_assigned(arena, &secrets, env, config.tpu_env);
    add_assigned(arena, &secrets, env, assignments);
    for (size_t i = 0; i < env.count; i++) {
        if (names_a_secret(env.vars[i].name))
            add_value(arena, &secrets, env.vars[i].value);
    }
    return secrets;
}

static const char *hide_values(struct arena *arena, struct strings values, const char *text)
{
    SCOPED_BUF out = {0};
    while (*text) {
        const char *end = text;
        for (size_t i = 0; i < values.count; i++) {
            const char *rest = text_after(text, values.items[i]);
            end = rest && rest > end ? rest : end;
        }
        if (end == text)
            buf_putc(&out, *end++);
        else
            buf_puts(&out, SECRET_MASK);
        text = end;
    }
    return arena_copy_buf(arena, &out);
}

struct node secrets_mask_all(struct arena *arena, const struct secrets *secrets, struct node node)
{
    if (node.kind == NODE_SCALAR) {
        const char *text = hide_values(arena, secrets->values, node.text);
        text = (secrets->hides_quotes ? secrets_mask_quotes : secrets_mask_text)(arena, text).text;
        return text_equal(text, node.text) ? node : node_text(text);
    }
    struct node *children = arena_array(arena, node.count, sizeof *children);
    for (size_t i = 0; i < node.count; i++) {
        bool is_key = node.kind == NODE_MAP && i % 2 == 0;
        children[i] =
            is_key ? node.children[i] : secrets_mask_all(arena, secrets, node.children[i]);
    }
    node.children = children;
    return node;
}

struct strings secrets_mask_env_flags(struct arena *arena, struct strings words)
{
    struct strings masked = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const char *joined = text_after(word, "--env=");
        if (joined)
            word = arena_printf(arena, "--env=%s", mask_assignment(arena, joined));
        else if (i > 0 && text_equal(words.items[i - 1], "--env"))
            word = mask_assignment(arena, word);
        strings_push(arena, &masked, word);
    }
    return masked;
}
