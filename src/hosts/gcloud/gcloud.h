/* Finds a Cloud TPU by its name, through the gcloud program. */
#pragma once

#include "io/login.h"
#include "topology/slice.h"

struct gcloud_query {
    const char *name;    /* "[user@]name" */
    const char *zone;    /* NULL: gcloud's default */
    const char *project; /* likewise */
    bool uses_alpha;
    bool uses_internal_ip;
    bool uses_iap;
};

struct tpu_node {
    struct slice slice;   /* its hosts are the addresses by which workers reach each other */
    struct login *logins; /* one for each host, by gcloud's conventions for keys and known hosts */
    const char *warning;  /* for the user to see, or NULL */
};

/* Changes nothing in the cloud. Fails, saying why, for a TPU that is not ready for use. */
int gcloud_describe(struct arena *arena, const struct gcloud_query *query, struct tpu_node *node,
                    struct error *err);

/* Has gcloud create the user's key if need be, and publish it to every worker. A worker may take
 * some seconds more to accept it, so keep trying for a while: gcloud itself allows 45 s. */
int gcloud_authorize(const struct gcloud_query *query, struct error *err);
