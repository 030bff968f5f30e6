/* The machines here are invented, after the formats that torch_xla and JAX read. No tree that
 * goes to discover_slice claims to be on Compute Engine, so only the mock is ever asked. */
#include "support.h"

#include "base/file.h"
#include "base/task_queue.h"
#include "base/text.h"
#include "io/net.h"
#include "machine/discover.h"
#include "machine/metadata.h"
#include "topology/pci.h"
#include "wire/wire.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A metadata server on loopback. Read `requests` only after server_stop. */
struct server {
    struct env attributes;
    int failures_left;
    int failure_status;
    int requests;

    const char *address;
    int listener;
    pthread_t thread;
};

static void answer(struct server *server, int client)
{
    char request[4096] = "";
    for (size_t size = 0; !strstr(request, "\r\n\r\n"); size++) {
        if (size == sizeof request - 1 || fd_read_exactly(client, request + size, 1) < 0)
            return;
    }
    server->requests++;
    SCOPED_ARENA arena = {0};
    const char *key = text_after(request, "GET /computeMetadata/v1/instance/attributes/");
    const char *value =
        key ? env_get(server->attributes, arena_strndup(&arena, key, strcspn(key, " "))) : NULL;
    int status = value ? 200 : 404;
    if (!strstr(request, "\r\nMetadata-Flavor: Google\r\n"))
        status = 403;
    if (server->failures_left-- > 0)
        status = server->failure_status;
    const char *reply = arena_printf(&arena, "HTTP/1.0 %d Status\r\n\r\n%s", status,
                                     status == 200 ? value : "an error page");
    wire_send(client, reply, strlen(reply));
}

static void *serve(void *context)
{
    struct server *server = context;
    struct pollfd waiting = {.fd = server->listener, .events = POLLIN};
    while (poll(&waiting, 1, -1) > 0 && !(waiting.revents & POLLHUP)) {
        SCOPED_FD client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        answer(server, client);
    }
    return NULL;
}

static void server_start(struct server *server)
{
    struct error err;
    int port;
    server->listener = net_listen_tcp("127.0.0.1", &port, &err);
    assert_succeeds(server->listener, &err);
    server->address = arena_printf(test_arena, "127.0.0.1:%d", port);
    assert_int_equal(thread_start(&server->thread, serve, server), 0);
}

static void server_stop(struct server *server)
{
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    fd_close(&server->listener);
}

static void add_function(const char *root, int slot, int function, unsigned vendor, unsigned device,
                         unsigned subsystem)
{
    const char *folder =
        arena_printf(test_arena, "%s/sys/bus/pci/devices/0000:00:%02x.%d", root, slot, function);
    scratch_write(folder, "vendor", arena_printf(test_arena, "0x%04x\n", vendor));
    scratch_write(folder, "device", arena_printf(test_arena, "0x%04x\n", device));
    scratch_write(folder, "subsystem_device", arena_printf(test_arena, "0x%04x\n", subsystem));
}

/* Beside its chips it has Google's network card, and another vendor's use of a TPU's id. */
static const char *machine(const char *generation_name, int chips)
{
    const struct generation *generation = generation_by_name(generation_name);
    const char *root = scratch_folder();
    add_function(root, 0, 0, GOOGLE_PCI_VENDOR, 0x0042, 0x0058);
    add_function(root, 1, 0, 0x8086, 0x005e, 0);
    for (int chip = 0; chip < chips; chip++) {
        for (int function = 0; function < generation->nodes_per_chip; function++)
            add_function(root, 4 + chip, function, GOOGLE_PCI_VENDOR, generation->pci_device,
                         generation->pci_subsystem);
    }
    return root;
}

static struct slice discover(const char *root, struct env env)
{
    struct slice slice;
    struct error err;
    assert_succeeds(discover_slice(test_arena, root, env, &slice, &err), &err);
    return slice;
}

static struct slice discover_with(struct server *server, const char *root, struct env env)
{
    server_start(server);
    env_set(test_arena, &env, "GCE_METADATA_HOST", server->address);
    struct slice slice;
    struct error err;
    int result = discover_slice(test_arena, root, env, &slice, &err);
    server_stop(server);
    assert_succeeds(result, &err);
    return slice;
}

static const char *summary(struct slice slice)
{
    return arena_printf(test_arena, "%s, %s hosts of %s, worker %d of [%s]",
                        shape_type(&slice.shape).text, bounds_format(slice.shape.hosts).text,
                        bounds_format(slice.shape.chips_per_host).text, slice.worker_id,
                        strings_join(test_arena, slice.hosts, " "));
}

TEST(the_bus_shows_chips_of_every_generation)
{
    for (size_t i = 0; i < GENERATION_COUNT; i++) {
        struct pci_chips chips = pci_find_chips(machine(GENERATIONS[i].name, 4));
        assert_ptr_equal(chips.generation, &GENERATIONS[i]);
        assert_int_equal(chips.count, 4);
    }
}

TEST(a_machine_without_chips_has_no_slice)
{
    assert_null(discover(machine("v4", 0), (struct env){0}).shape.generation);
    assert_null(discover(scratch_folder(), (struct env){0}).shape.generation);
}

TEST(the_bus_alone_describes_one_host)
{
    struct slice slice = discover(machine("v6e", 8), (struct env){0});
    assert_string_equal(summary(slice), "v6e-8, 1,1,1 hosts of 2,4,1, worker 0 of [localhost]");
    assert_string_equal(slice.source.type, "the PCI bus");
    assert_int_equal(slice.local_chips, 8);
}

TEST(the_default_server_needs_both_chips_and_compute_engine)
{
    const char *with_chips = machine("v4", 4);
    const char *without = machine("v4", 0);
    scratch_write(with_chips, "sys/class/dmi/id/product_name", "Standard PC\n");
    assert_null(discover_metadata_server(with_chips, (struct env){0}));
    scratch_write(without, "sys/class/dmi/id/product_name", "Google Compute Engine\n");
    assert_null(discover_metadata_server(without, (struct env){0}));
    scratch_write(with_chips, "sys/class/dmi/id/product_name", "Google Compute Engine\n");
    assert_string_equal(discover_metadata_server(with_chips, (struct env){0}),
                        METADATA_DEFAULT_SERVER);
    assert_string_equal(discover_metadata_server(with_chips, ENV("GCE_METADATA_HOST=mine")),
                        "mine");
}

TEST(kubernetes_gives_everything_by_environment)
{
    struct server server = {0};
    struct slice slice = discover_with(
        &server, machine("v5p", 4),
        ENV("TPU_SKIP_MDS_QUERY=true", "TPU_ACCELERATOR_TYPE=v5p-16", "TPU_TOPOLOGY=2x2x2",
            "TPU_HOST_BOUNDS=1,1,2", "TPU_CHIPS_PER_HOST_BOUNDS=2,2,1", "TPU_WORKER_ID=1",
            "TPU_WORKER_HOSTNAMES=job-0.svc,job-1.svc", "MEGASCALE_SLICE_ID=3"));
    assert_string_equal(summary(slice),
                        "v5p-16, 1,1,2 hosts of 2,2,1, worker 1 of [job-0.svc job-1.svc]");
    assert_string_equal(env_get(slice.runtime_env, "MEGASCALE_SLICE_ID"), "3");
    assert_int_equal(server.requests, 0);
}

TEST(a_notebook_needs_only_its_type)
{
    struct env env = ENV("TPU_ACCELERATOR_TYPE=v5e-1", "TPU_PROCESS_ADDRESSES=local");
    assert_string_equal(summary(discover(machine("v5e", 1), env)),
                        "v5litepod-1, 1,1,1 hosts of 1,1,1, worker 0 of [localhost]");
}

TEST(what_is_found_beats_the_usual_shape)
{
    assert_string_equal(summary(discover(machine("v6e", 4), ENV("TPU_ACCELERATOR_TYPE=v6e-8"))),
                        "v6e-8, 1,2,1 hosts of 2,2,1, worker -1 of []");
    struct env env = ENV("TPU_ACCELERATOR_TYPE=v4-512", "TPU_TOPOLOGY=4x4x16");
    assert_string_equal(summary(discover(machine("v4", 4), env)),
                        "v4-512, 2,2,16 hosts of 2,2,1, worker -1 of []");
}

static struct env v4_16_metadata(void)
{
    return ENV("tpu-env=ACCELERATOR_TYPE: 'v4-16'\nHOST_BOUNDS: '1,1,2'\nWORKER_ID: '1'\n"
               "CHIPS_PER_HOST_BOUNDS: '2,2,1'\nTPU_PROCESS_BOUNDS: '1,1,2'\n"
               "WRAP: 'false,false,true'\nMEGASCALE_COORDINATOR_ADDRESS: '10.0.1.2:8080'\n",
               "worker-network-endpoints=unknown:unknown:10.0.0.2,unknown:unknown:10.0.0.3");
}

TEST(a_tpu_vm_is_described_by_its_metadata)
{
    struct server server = {.attributes = v4_16_metadata()};
    struct slice slice = discover_with(&server, machine("v4", 4), (struct env){0});
    assert_string_equal(summary(slice),
                        "v4-16, 1,1,2 hosts of 2,2,1, worker 1 of [10.0.0.2 10.0.0.3]");
    assert_string_equal(slice.source.type, "metadata tpu-env ACCELERATOR_TYPE");
    assert_string_equal(slice.source.hosts, "metadata worker-network-endpoints");
    assert_string_equal(env_get(slice.runtime_env, "TPU_TOPOLOGY_WRAP"), "false,false,true");
    assert_string_equal(env_get(slice.runtime_env, "MEGASCALE_COORDINATOR_ADDRESS"),
                        "10.0.1.2:8080");
    assert_int_equal(server.requests, 2);
}

TEST(the_environment_wins_fact_by_fact)
{
    struct server server = {.attributes = v4_16_metadata()};
    struct slice slice = discover_with(&server, machine("v4", 4), ENV("TPU_WORKER_HOSTNAMES=a, b"));
    assert_string_equal(summary(slice), "v4-16, 1,1,2 hosts of 2,2,1, worker 1 of [a b]");
    assert_string_equal(slice.source.hosts, "TPU_WORKER_HOSTNAMES");
}

TEST(single_attributes_stand_in_for_tpu_env)
{
    struct server server = {.attributes = ENV("accelerator-type=v3-32\n", "agent-worker-number=2",
                                              "worker-network-endpoints=a,b,c,d")};
    assert_string_equal(summary(discover_with(&server, machine("v3", 4), (struct env){0})),
                        "v3-32, 2,2,1 hosts of 2,2,1, worker 2 of [a b c d]");
}

static struct slice discover_two_chips(const char *root, char *type, char *visible)
{
    return discover(root, ENV("TPU_SKIP_MDS_QUERY=1", "TPU_HOST_BOUNDS=1,1,1",
                              "TPU_CHIPS_PER_HOST_BOUNDS=1,2,1", type, visible));
}

TEST(part_of_a_host_knows_its_chips)
{
    char v4[] = "TPU_ACCELERATOR_TYPE=v4-4";
    struct slice slice = discover_two_chips(machine("v4", 4), v4, "TPU_VISIBLE_CHIPS=2,3");
    assert_string_equal(summary(slice), "v4-4, 1,1,1 hosts of 1,2,1, worker 0 of [localhost]");
    assert_int_equal(slice.part.chips, 0xC);
    assert_int_equal(slice.warnings.count, 0);

    slice = discover_two_chips(machine("v4", 4), v4, "TPU_VISIBLE_CHIPS=3,4");
    assert_int_equal(slice.part.chips, 0x3);
    assert_contains(slice.warnings.items[0], "TPU_VISIBLE_CHIPS does not say which");

    slice = discover_two_chips(scratch_folder(), "TPU_ACCELERATOR_TYPE=v5litepod-2",
                               "TPU_VISIBLE_DEVICES=6,7");
    assert_int_equal(slice.part.chips, 0xC0);
    slice = discover_two_chips(machine("tpu7x", 4), "TPU_ACCELERATOR_TYPE=tpu7x-4",
                               "TPU_VISIBLE_CHIPS=4,5,6,7");
    assert_int_equal(slice.part.chips, 0xC);
}

TEST(contradictions_name_their_source)
{
    static const char *const CASES[][2] = {
        {"TPU_ACCELERATOR_TYPE=v4-12", "TPU_ACCELERATOR_TYPE: unknown accelerator type 'v4-12'"},
        {"TPU_ACCELERATOR_TYPE=v3-8", "says v3-8, but this machine's chips are v4"},
        {"TPU_HOST_BOUNDS=two", "TPU_HOST_BOUNDS is 'two', not a box"},
        {"TPU_HOST_BOUNDS=20,20,20", "8000 hosts of 4 chips (from TPU_HOST_BOUNDS)"},
        {"TPU_CHIPS_PER_HOST_BOUNDS=2,2,2", "8 chips (from TPU_CHIPS_PER_HOST_BOUNDS)"},
        {"TPU_TOPOLOGY=3x3x1", "do not tile"},
        {"TPU_WORKER_HOSTNAMES=a", "TPU_WORKER_HOSTNAMES names 1 host, but this v4-16 has 2"},
        {"TPU_WORKER_HOSTNAMES=a,-b", "TPU_WORKER_HOSTNAMES: the host name '-b'"},
        {"TPU_WORKER_ID=2", "TPU_WORKER_ID is '2', not a worker from 0 to 1"},
    };
    const char *root = machine("v4", 4);
    struct slice slice;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct env env = ENV("TPU_ACCELERATOR_TYPE=v4-16", arena_strdup(test_arena, CASES[i][0]));
        assert_int_equal(discover_slice(test_arena, root, env, &slice, &err), -1);
        assert_contains(err.message, CASES[i][1]);
        assert_true(error_is_usage(&err));
        assert_true(*err.hint);
    }
    assert_int_equal(discover_slice(test_arena, machine("v4", 3), (struct env){0}, &slice, &err),
                     -1);
    assert_contains(err.message, "found 3 v4 chips");
}

static struct metadata ask_twice(struct server *server, int patience_ms, const char **value)
{
    server->attributes = ENV("key=value");
    server_start(server);
    struct metadata metadata = metadata_open(server->address, patience_ms);
    *value = metadata_attribute(test_arena, &metadata, "key");
    assert_null(metadata_attribute(test_arena, &metadata, "missing"));
    server_stop(server);
    return metadata;
}

TEST(a_busy_server_is_tried_again_but_not_for_ever)
{
    const char *value;
    struct server server = {.failures_left = 2, .failure_status = 429};
    assert_false(ask_twice(&server, 60000, &value).has_failed);
    assert_string_equal(value, "value");

    server = (struct server){.failures_left = 100, .failure_status = 503};
    struct metadata metadata = ask_twice(&server, 60000, &value);
    assert_null(value);
    assert_contains(metadata.failure.message, "status 503");
    assert_int_equal(server.requests, 6 + 1);
}

TEST(a_refusal_is_final)
{
    const char *value;
    struct server server = {.failures_left = 1, .failure_status = 403};
    assert_true(ask_twice(&server, 60000, &value).has_failed);
    assert_int_equal(server.requests, 2);
}

TEST(all_questions_share_one_deadline)
{
    struct error err;
    int port;
    SCOPED_FD silent = net_listen_tcp("127.0.0.1", &port, &err);
    struct metadata metadata = metadata_open(arena_printf(test_arena, "127.0.0.1:%d", port), 200);
    for (int i = 0; i < 100; i++)
        assert_null(metadata_attribute(test_arena, &metadata, "key"));
    assert_contains(metadata.failure.message, "cannot read key");
    int connections = 0;
    for (; poll(&(struct pollfd){.fd = silent, .events = POLLIN}, 1, 0) > 0; connections++)
        close(accept(silent, NULL, NULL));
    assert_in_range(connections, 0, 1);
}

TEST(tpu_env_is_split_at_the_first_colon)
{
    struct env values =
        metadata_parse_tpu_env(test_arena, "A: 'x:y'\r\n\nnoise\nB: ''\nC:bare\nD: \"q\"\nE: '");
    assert_string_equal(strings_join(test_arena, env_to_strings(test_arena, values), " "),
                        "A=x:y B= C=bare D=q E='");
}

TEST(endpoints_come_in_old_and_new_forms)
{
    struct strings hosts = metadata_parse_endpoints(test_arena, "n:1:10.0.0.2, w-1 ,w-2:8470,");
    assert_string_equal(strings_join(test_arena, hosts, " "), "10.0.0.2 w-1 w-2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bus_shows_chips_of_every_generation),
        cmocka_unit_test(a_machine_without_chips_has_no_slice),
        cmocka_unit_test(the_bus_alone_describes_one_host),
        cmocka_unit_test(the_default_server_needs_both_chips_and_compute_engine),
        cmocka_unit_test(kubernetes_gives_everything_by_environment),
        cmocka_unit_test(a_notebook_needs_only_its_type),
        cmocka_unit_test(what_is_found_beats_the_usual_shape),
        cmocka_unit_test(a_tpu_vm_is_described_by_its_metadata),
        cmocka_unit_test(the_environment_wins_fact_by_fact),
        cmocka_unit_test(single_attributes_stand_in_for_tpu_env),
        cmocka_unit_test(part_of_a_host_knows_its_chips),
        cmocka_unit_test(contradictions_name_their_source),
        cmocka_unit_test(a_busy_server_is_tried_again_but_not_for_ever),
        cmocka_unit_test(a_refusal_is_final),
        cmocka_unit_test(all_questions_share_one_deadline),
        cmocka_unit_test(tpu_env_is_split_at_the_first_colon),
        cmocka_unit_test(endpoints_come_in_old_and_new_forms),
    };
    return cmocka_run_group_tests_name("discover", tests, NULL, NULL);
}
