#include "base/secret.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define ALPHANUMERIC "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define NAME_LETTERS ALPHANUMERIC "_.-"
#define SPACES " \t\r\n"
#define QUOTES "'\"`"

/* Whole names, never prefixes: TPU_API_KEY may be anyone's. */
static const char *const ALLOWED[] = {
    "ACCELERATE_MIXED_PRECISION",
    "ACCELERATE_USE_CPU",
    "CLOUD_TPU_TASK_ID",
    "CONDA_DEFAULT_ENV",
    "CUDA_VISIBLE_DEVICES",
    "GCE_METADATA_HOST",
    "HF_HOME",
    "JAX_PLATFORMS",
    "JAX_PLATFORM_NAME",
    "JOB_COMPLETION_INDEX",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LIBTPU_INIT_ARGS",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "MASTER_ADDR",
    "MASTER_PORT",
    "MEGASCALE_COORDINATOR_ADDRESS",
    "MEGASCALE_NUM_SLICES",
    "MEGASCALE_SLICE_ID",
    "OMP_NUM_THREADS",
    "PJRT_DEVICE",
    "PYTHONHOME",
    "PYTHONPATH",
    "RANK",
    "SLURM_JOB_NUM_NODES",
    "SLURM_NODEID",
    "SLURM_NTASKS",
    "SLURM_PROCID",
    "TPU_ACCELERATOR_TYPE",
    "TPU_CHIPS_PER_HOST_BOUNDS",
    "TPU_CHIPS_PER_PROCESS_BOUNDS",
    "TPU_HOST_BOUNDS",
    "TPU_LIBRARY_PATH",
    "TPU_NAME",
    "TPU_NUM_DEVICES",
    "TPU_PROCESS_ADDRESSES",
    "TPU_PROCESS_BOUNDS",
    "TPU_PROCESS_PORT",
    "TPU_SKIP_MDS_QUERY",
    "TPU_TOPOLOGY",
    "TPU_VISIBLE_CHIPS",
    "TPU_VISIBLE_DEVICES",
    "TPU_WORKER_HOSTNAMES",
    "TPU_WORKER_ID",
    "VIRTUAL_ENV",
    "WORLD_SIZE",
    "XLA_DOWNCAST_BF16",
    "XLA_FLAGS",
    "XLA_USE_BF16",
    "XLA_USE_SPMD",
    "XRT_TPU_CONFIG",
};

bool secret_spares_variable(const char *name)
{
    return strings_contain((struct strings){(const char **)ALLOWED, COUNT_OF(ALLOWED)}, name);
}

static bool is_named(const char *name, size_t size)
{
    struct strings signs =
        STRINGS("token", "secret", "secrets", "pass", "passwd", "password", "passphrase", "_pwd",
                "key", "credential", "credentials", "auth", "authorization", "cookie");
    for (size_t end = 1; end <= size; end++) {
        bool ends_word =
            end == size || !isalpha((unsigned char)name[end]) ||
            (islower((unsigned char)name[end - 1]) && isupper((unsigned char)name[end]));
        for (size_t i = 0; ends_word && i < signs.count; i++) {
            size_t length = strlen(signs.items[i]);
            if (length <= end && strncasecmp(name + end - length, signs.items[i], length) == 0)
                return true;
        }
    }
    return false;
}

bool secret_is_named(const char *name)
{
    return is_named(name, strlen(name));
}

size_t secret_token_size(const char *text)
{
    static const struct {
        const char *prefix;
        const char *letters;
        size_t shortest;
    } KINDS[] = {
        {"hf_", ALPHANUMERIC, 30},         {"ghp_", ALPHANUMERIC, 30},
        {"gho_", ALPHANUMERIC, 30},        {"ghs_", ALPHANUMERIC, 30},
        {"github_pat_", NAME_LETTERS, 30}, {"ya29.", NAME_LETTERS, 30},
        {"AIza", NAME_LETTERS, 30},        {"glpat-", NAME_LETTERS, 20},
        {"wandb_v1_", NAME_LETTERS, 30},
    };
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        const char *rest = text_after(text, KINDS[i].prefix);
        size_t size = rest ? strspn(rest, KINDS[i].letters) : 0;
        if (size >= KINDS[i].shortest)
            return (size_t)(rest - text) + size;
    }
    return 0;
}

/* These append what they have read, masked, and return the rest. */

/* `text` follows "://". People leave "@" and "/" unescaped in passwords, but an "@" in a path, as
 * before a git revision, is no sign of one. */
static const char *mask_credentials(struct buf *out, const char *text)
{
    size_t size = 0;
    while (text[size] && !strchr(SPACES, text[size]) && !text_after(text + size, "://"))
        size++;
    const char *slash = memchr(text, '/', size);
    size_t authority = slash ? (size_t)(slash - text) : size;
    const char *colon = *text == '[' ? NULL : memchr(text, ':', authority);
    bool has_password = colon && colon + 1 + strspn(colon + 1, "0123456789") != text + authority;
    const char *at = memrchr(text, '@', has_password ? size : authority);
    if (at)
        buf_puts(out, SECRET_MASK);
    return at ? at : text;
}

static const char *mask_value(struct buf *out, const char *text)
{
    /* The first is a quote within a word that has itself been quoted for a shell. */
    struct strings quotes = STRINGS("'\\''", "'", "\"", "\\\"");
    for (size_t i = 0; i < quotes.count; i++) {
        const char *quote = quotes.items[i];
        const char *inside = text_after(text, quote);
        const char *close = inside ? strstr(inside, quote) : NULL;
        if (close) {
            buf_printf(out, "%s" SECRET_MASK "%s", quote, quote);
            return close + strlen(quote);
        }
    }
    size_t size = strcspn(text, SPACES);
    while (size > 0 && strchr(QUOTES ";,:", text[size - 1]))
        size--;
    buf_puts(out, size ? SECRET_MASK : "");
    return text + size;
}

/* Where the secret that a name announces starts, or NULL. */
static const char *find_value(const char *name, size_t size, bool is_command)
{
    const char *rest = name + size;
    if (text_after(name, "Bearer ") || (is_command && text_after(name, "Basic ")))
        return rest + 1;
    if (!is_named(name, size))
        return NULL;
    if (*rest == '=')
        return rest + 1;
    const char *next = text_after(rest, "\":");
    if (!next && is_command)
        next = *name == '-' && *rest == ' ' ? rest : text_after(rest, ": ");
    next = next ? next + strspn(next, " ") : NULL;
    bool is_no_value = !next || text_after(next, "--") || text_after(next, "Bearer ") ||
                       text_after(next, "Basic ");
    return is_no_value ? NULL : next;
}

static const char *mask_name(struct buf *out, const char *text, size_t size, bool is_command)
{
    const char *value = find_value(text, size, is_command);
    const char *end = value ? value : text + size;
    while (text < end) {
        size_t token = secret_token_size(text);
        if (token)
            buf_puts(out, SECRET_MASK);
        else
            buf_putc(out, *text);
        text += token ? token : 1;
    }
    return value ? mask_value(out, text) : text;
}

/* As in `wandb login KEY`. Anywhere else, such a word is likely to be a commit. */
static bool could_be_key(const char *word, size_t size)
{
    enum { SHORTEST = 32 };
    return size >= SHORTEST && strspn(word, ALPHANUMERIC) == size;
}

static void mask(struct buf *out, const char *text, bool is_command)
{
    bool logs_in = false;
    for (bool is_in_url = false; *text;) {
        size_t size = strspn(text, NAME_LETTERS);
        if (logs_in && could_be_key(text, size)) {
            buf_puts(out, SECRET_MASK);
            text += size;
        } else if (size > 0) {
            logs_in = text_after(text, "login ") || (logs_in && *text == '-');
            text = mask_name(out, text, size, is_command);
        } else if (text_after(text, "://")) {
            buf_puts(out, "://");
            text = mask_credentials(out, text + strlen("://"));
            is_in_url = true;
        } else if (is_in_url && *text == '?') {
            buf_putc(out, '?');
            text = mask_value(out, text + 1);
        } else {
            is_in_url &= !strchr(SPACES, *text);
            buf_putc(out, *text++);
        }
    }
}

void secret_mask_message(struct buf *out, const char *text)
{
    mask(out, text, false);
}

const char *secret_mask_text(struct arena *arena, const char *text)
{
    SCOPED_BUF out = {0};
    mask(&out, text, true);
    return arena_copy_buf(arena, &out);
}

/* A value that has a word to itself is masked to its end, whatever spaces it holds. */
static const char *mask_word(struct arena *arena, const char *before, const char *word)
{
    if (*before == '-' && !before[strspn(before, NAME_LETTERS)] && secret_is_named(before) &&
        !text_after(word, "--"))
        return SECRET_MASK;
    const char *joined = text_after(word, "--env=");
    const char *assignment = joined ? joined : word;
    const char *name = arena_strndup(arena, assignment, strspn(assignment, NAME_LETTERS));
    const char *rest = assignment + strlen(name);
    bool is_variable = joined || text_equal(before, "--env");
    if (*rest == '=' && (is_variable ? !secret_spares_variable(name) : secret_is_named(name)))
        return arena_printf(arena, "%.*s=" SECRET_MASK, (int)(rest - word), word);
    return secret_mask_text(arena, word);
}

struct strings secret_mask_words(struct arena *arena, struct strings words)
{
    struct strings masked = {0};
    bool logs_in = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_key = logs_in && could_be_key(word, strlen(word));
        strings_push(arena, &masked,
                     is_key ? SECRET_MASK : mask_word(arena, i ? words.items[i - 1] : "", word));
        logs_in = text_equal(word, "login") || (logs_in && *word == '-');
    }
    return masked;
}
