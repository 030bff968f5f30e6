#include "hosts/gcloud/answers.h"

#include "base/text.h"

#include <ctype.h>
#include <json-c/json.h>
#include <string.h>
#include <strings.h>

enum { MAX_WORD = 253, KEY_END_LENGTH = 6 };

#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define WAIT "wait until `gcloud compute tpus tpu-vm describe` shows READY"
#define START "start it with `gcloud compute tpus tpu-vm start`"
#define REPLACE "it cannot come back: delete it and create another"

/* A state that is not here, such as UNKNOWN, is worth a try. */
static const struct {
    const char *state;
    const char *hint;
} UNUSABLE[] = {
    {"CREATING", WAIT},
    {"STARTING", WAIT},
    {"RESTARTING", WAIT},
    {"REIMAGING", WAIT},
    {"REPAIRING", WAIT},
    {"UNHIDING", WAIT},
    {"HIDING", WAIT},
    {"HIDDEN", WAIT},
    {"STOPPING", START},
    {"STOPPED", START},
    {"PREEMPTED", REPLACE},
    {"TERMINATED", REPLACE},
    {"DELETING", "create another"},
};

static void release(json_object **value)
{
    json_object_put(*value);
}

#define SCOPED_JSON SCOPED(release) json_object *

/* These accessors take NULL, and give nothing for a value of the wrong type. */

static json_object *parse(const char *json)
{
    return json ? json_tokener_parse(json) : NULL;
}

static json_object *member(json_object *object, const char *name)
{
    json_object *value = NULL;
    return json_object_object_get_ex(object, name, &value) ? value : NULL;
}

static const char *text_at(json_object *object, const char *name)
{
    json_object *value = member(object, name);
    bool is_text =
        json_object_is_type(value, json_type_string) || json_object_is_type(value, json_type_int);
    const char *text = is_text ? json_object_get_string(value) : NULL;
    return text_is_empty(text) ? NULL : text;
}

static size_t length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

bool gcloud_is_plain(const char *text)
{
    if (text_is_empty(text) || *text == '-' || strlen(text) > MAX_WORD)
        return false;
    for (const char *c = text; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(".-_:", *c))
            return false;
    }
    return true;
}

static const char *copy_if_plain(struct arena *arena, const char *text)
{
    return gcloud_is_plain(text) ? arena_strdup(arena, text) : NULL;
}

static enum os_login read_switch(const char *value)
{
    if (!value)
        return OS_LOGIN_UNSAID;
    return strcasecmp(value, "true") == 0 ? OS_LOGIN_ON : OS_LOGIN_OFF;
}

static int suggest_hosts(struct error *err)
{
    error_mark(err, ERROR_FAILURE);
    return error_hint(err, "describe the slice yourself, with --hosts and --accelerator-type");
}

static int check_state(json_object *root, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(UNUSABLE); i++) {
        if (text_equal(text_at(root, "state"), UNUSABLE[i].state)) {
            error_set(err, "its state is %s", UNUSABLE[i].state);
            return error_hint(err, "%s", UNUSABLE[i].hint);
        }
    }
    return 0;
}

/* One type can have several shapes, so the topology beats the type's usual one. */
static int read_shape(struct arena *arena, json_object *root, struct slice *slice,
                      struct error *err)
{
    json_object *config = member(root, "acceleratorConfig");
    const char *type = text_at(root, "acceleratorType");
    const char *topology = text_at(config, "topology");
    const char *generation =
        type ? arena_strndup(arena, type, strcspn(type, "-")) : text_at(config, "type");
    if (text_equal(generation, "V5LITE_POD"))
        generation = "v5e";

    slice->source.type = type ? "gcloud acceleratorType" : "gcloud acceleratorConfig";
    slice->source.bounds = "the type";
    if (generation && topology) {
        if (text_ends_with(topology, "_twisted"))
            env_set(arena, &slice->runtime_env, "TPU_TOPOLOGY_ALT", "true");
        type = arena_printf(arena, "%s-%.*s", generation, (int)strcspn(topology, "_"), topology);
        slice->source.bounds = "gcloud acceleratorConfig";
    }
    if (!type)
        return error_set(err, "gcloud gives no accelerator type");
    return shape_parse(type, &slice->shape, err);
}

static int read_workers(struct arena *arena, json_object *root, struct gcloud_node *node,
                        struct error *err)
{
    /* Each worker has one endpoint in each network, and the first is the one for ssh. */
    json_object *endpoints = member(root, "networkEndpoints");
    size_t networks = length(member(root, "networkConfigs"));
    size_t stride = networks ? networks : 1;
    size_t count = (length(endpoints) + stride - 1) / stride;

    struct slice *slice = &node->slice;
    shape_spread_over(&slice->shape, count);
    if (count != (size_t)shape_hosts(&slice->shape)) {
        return error_set(err, "gcloud lists %zu worker%s, but a %s has %d", count,
                         text_plural((long)count), shape_type(&slice->shape).text,
                         shape_hosts(&slice->shape));
    }
    slice->source.hosts = "gcloud networkEndpoints";
    node->workers = arena_array(arena, count, sizeof *node->workers);
    for (size_t i = 0; i < count; i++) {
        json_object *endpoint = json_object_array_get_idx(endpoints, i * stride);
        const char *internal = text_at(endpoint, "ipAddress");
        const char *external = text_at(member(endpoint, "accessConfig"), "externalIp");
        if (!internal)
            return error_set(err, "gcloud gives no address for worker %zu", i);
        if (slice_check_host_name(internal, err) < 0 ||
            (external && slice_check_host_name(external, err) < 0))
            return error_context(err, "gcloud's address for worker %zu", i);
        strings_push(arena, &slice->hosts, arena_strdup(arena, internal));
        node->workers[i].external_ip = copy_if_plain(arena, external);
    }
    return 0;
}

/* "projects/PROJECT/locations/ZONE/nodes/NAME" */
static void read_place(struct arena *arena, const char *name, struct gcloud_node *node)
{
    struct strings parts = strings_split(arena, name ? name : "", '/');
    if (parts.count == 6) {
        node->project = copy_if_plain(arena, parts.items[1]);
        node->zone = copy_if_plain(arena, parts.items[3]);
    }
}

int gcloud_read_node(struct arena *arena, const char *json, struct gcloud_node *node,
                     struct error *err)
{
    *node = (struct gcloud_node){.slice.worker_id = NO_WORKER};
    SCOPED_JSON root = parse(json);
    if (!json_object_is_type(root, json_type_object)) {
        error_set(err, "gcloud's description is not a JSON object");
        return suggest_hosts(err);
    }
    if (check_state(root, err) < 0)
        return -1;
    if (read_shape(arena, root, &node->slice, err) < 0 || read_workers(arena, root, node, err) < 0)
        return suggest_hosts(err);

    read_place(arena, text_at(root, "name"), node);
    node->id = copy_if_plain(arena, text_at(root, "id"));
    node->os_login = read_switch(text_at(member(root, "metadata"), "enable-oslogin"));
    if (text_equal(text_at(root, "health"), "UNHEALTHY_MAINTENANCE"))
        node->warning = "is going through maintenance, and may not answer";
    return 0;
}

void gcloud_read_guest_attributes(struct arena *arena, const char *json, struct gcloud_node *node)
{
    SCOPED_JSON root = parse(json);
    for (size_t i = 0; i < length(root); i++) {
        json_object *entry = json_object_array_get_idx(root, i);
        const char *worker = text_at(entry, "worker_id");
        const char *key = text_at(entry, "key");
        const char *value = text_at(entry, "value");
        int index;
        if (!worker || !value || !text_to_int(worker, 0, (int)node->slice.hosts.count - 1, &index))
            continue;
        size_t size = strlen(value);
        if (text_equal(key, "hostname")) {
            node->workers[index].instance = copy_if_plain(arena, value);
        } else if (text_equal(key, "ssh-ed25519") && size >= KEY_END_LENGTH) {
            const char *end = value + size - KEY_END_LENGTH;
            if (strspn(end, BASE64) == KEY_END_LENGTH)
                node->workers[index].key_end = arena_strdup(arena, end);
        }
    }
}

enum os_login gcloud_read_project(const char *json)
{
    SCOPED_JSON root = parse(json);
    json_object *items = member(member(root, "commonInstanceMetadata"), "items");
    for (size_t i = 0; i < length(items); i++) {
        json_object *item = json_object_array_get_idx(items, i);
        if (text_equal(text_at(item, "key"), "enable-oslogin"))
            return read_switch(text_at(item, "value"));
    }
    return OS_LOGIN_UNSAID;
}

const char *gcloud_read_profile(struct arena *arena, const char *json, const char *wanted)
{
    SCOPED_JSON root = parse(json);
    json_object *accounts = member(root, "posixAccounts");
    const char *best = NULL;
    for (size_t i = 0; i < length(accounts); i++) {
        json_object *account = json_object_array_get_idx(accounts, i);
        const char *name = copy_if_plain(arena, text_at(account, "username"));
        if (name && text_equal(name, wanted))
            return name;
        if (name && (!best || json_object_get_boolean(member(account, "primary"))))
            best = name;
    }
    return best ? best : wanted;
}
