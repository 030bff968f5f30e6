/* `gcloud ... ssh --dry-run` would print the logins, but it creates a key, and under OS Login
 * uploads it. So they are built from four commands that only read. */
#include "hosts/gcloud/gcloud.h"

#include "base/text.h"
#include "base/timeouts.h"
#include "hosts/gcloud/answers.h"
#include "hosts/gcloud/call.h"

#include <stdlib.h>
#include <string.h>

static const char *tpu_name(const struct gcloud_query *query)
{
    const char *at = strchr(query->name, '@');
    return at ? at + 1 : query->name;
}

/* In the order of Python's getpass.getuser, which gcloud asks. */
static const char *user_name(struct arena *arena, const struct gcloud_query *query)
{
    const char *at = strchr(query->name, '@');
    if (at)
        return arena_strndup(arena, query->name, (size_t)(at - query->name));
    static const char *const VARIABLES[] = {"LOGNAME", "USER", "LNAME", "USERNAME"};
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++) {
        const char *name = getenv(VARIABLES[i]);
        if (!text_is_empty(name))
            return name;
    }
    return NULL;
}

static int check_word(const char *what, const char *word, struct error *err)
{
    if (!word || gcloud_is_plain(word))
        return 0;
    error_usage(err, "'%s' is not %s", word, what);
    return error_hint(err, "it may hold letters, digits and - _ . : and may not start with -");
}

static int check_query(const struct gcloud_query *query, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const char *user = strchr(query->name, '@') ? user_name(&arena, query) : NULL;
    if (check_word("a TPU's name", tpu_name(query), err) < 0 ||
        check_word("a user name", user, err) < 0 || check_word("a zone", query->zone, err) < 0)
        return -1;
    return check_word("a project", query->project, err);
}

/* `words` follow "gcloud compute". */
static int start(struct gcloud_call *call, const struct gcloud_query *query, struct strings words,
                 int seconds, struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct strings all = {0};
    if (query->uses_alpha)
        strings_push(&arena, &all, "alpha");
    strings_push(&arena, &all, "compute");
    strings_extend(&arena, &all, words);
    if (query->zone && text_equal(words.items[0], "tpus"))
        strings_push(&arena, &all, arena_printf(&arena, "--zone=%s", query->zone));
    if (query->project)
        strings_push(&arena, &all, arena_printf(&arena, "--project=%s", query->project));
    strings_push(&arena, &all, "--format=json");
    return gcloud_call_start(call, all, seconds, err);
}

/* These overlap and may be cancelled, so they never use alpha, which gcloud installs on first use.
 */
static int start_optional(struct gcloud_call *call, struct gcloud_query query, struct strings words,
                          struct error *err)
{
    query.uses_alpha = false;
    return start(call, &query, words, GCLOUD_READ_SECONDS, err);
}

/* NULL if gcloud fails, as it does for an account that may see the TPU and nothing else. */
static const char *optional_answer(struct arena *arena, struct gcloud_call *call)
{
    struct error ignored;
    return gcloud_call_finish(arena, call, &ignored);
}

/* The TPU's own setting beats the project's. */
static int apply_os_login(struct arena *arena, const struct gcloud_query *query,
                          enum os_login setting, struct gcloud_call *project, const char **user,
                          struct error *err)
{
    if (setting == OS_LOGIN_UNSAID)
        setting = gcloud_read_project(optional_answer(arena, project));
    if (setting != OS_LOGIN_ON)
        return 0;
    SCOPED_GCLOUD_CALL profile = {0};
    if (start_optional(&profile, *query, STRINGS("os-login", "describe-profile"), err) < 0)
        return -1;
    *user = gcloud_read_profile(arena, optional_answer(arena, &profile), *user);
    return 0;
}

static int describe(struct arena *arena, const struct gcloud_query *query, struct tpu_node *result,
                    struct error *err)
{
    const char *name = tpu_name(query);
    SCOPED_GCLOUD_CALL description = {0};
    SCOPED_GCLOUD_CALL attributes = {0};
    SCOPED_GCLOUD_CALL project = {0};
    struct strings ask_node = STRINGS("tpus", "tpu-vm", "describe", name);
    struct strings ask_attributes = STRINGS("tpus", "tpu-vm", "get-guest-attributes", name);
    if (start(&description, query, ask_node, GCLOUD_READ_SECONDS, err) < 0 ||
        start_optional(&attributes, *query, ask_attributes, err) < 0 ||
        start_optional(&project, *query, STRINGS("project-info", "describe"), err) < 0)
        return -1;

    struct gcloud_node node;
    const char *json = gcloud_call_finish(arena, &description, err);
    if (!json || gcloud_read_node(arena, json, &node, err) < 0)
        return -1;
    gcloud_read_guest_attributes(arena, optional_answer(arena, &attributes), &node);

    const char *home = getenv("HOME");
    struct gcloud_user user = {user_name(arena, query), text_is_empty(home) ? NULL : home};
    if (apply_os_login(arena, query, node.os_login, &project, &user.name, err) < 0)
        return -1;
    *result = (struct tpu_node){
        .slice = node.slice,
        .logins = gcloud_logins(arena, query, &node, user, err),
        .warning = node.warning ? arena_printf(arena, "the TPU %s %s", name, node.warning) : NULL,
    };
    return result->logins ? 0 : -1;
}

int gcloud_describe(struct arena *arena, const struct gcloud_query *query, struct tpu_node *node,
                    struct error *err)
{
    if (check_query(query, err) < 0)
        return -1;
    if (describe(arena, query, node, err) < 0)
        return error_context(err, "cannot use the TPU %s", tpu_name(query));
    return 0;
}

int gcloud_authorize(const struct gcloud_query *query, struct error *err)
{
    if (check_query(query, err) < 0)
        return -1;
    /* gcloud publishes the key to all workers, and then runs ssh. With -V that ssh connects to
     * nothing: it would not check the host's key, nor know the user's --ssh-config. */
    struct strings words =
        STRINGS("tpus", "tpu-vm", "ssh", query->name, "--command=true", "--ssh-flag=-V");
    SCOPED_ARENA arena = {0};
    SCOPED_GCLOUD_CALL call = {0};
    if (start(&call, query, words, GCLOUD_PUBLISH_SECONDS, err) < 0 ||
        !gcloud_call_finish(&arena, &call, err))
        return error_context(err, "cannot publish your ssh key to the TPU %s", tpu_name(query));
    return 0;
}
