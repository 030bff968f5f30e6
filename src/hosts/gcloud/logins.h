/* The ssh options that `gcloud compute tpus tpu-vm ssh` would use, so that both programs share one
 * key and one list of known hosts. No I/O. */
#pragma once

#include "hosts/gcloud/answers.h"
#include "hosts/gcloud/gcloud.h"

struct gcloud_user {
    const char *name; /* on the workers; NULL leaves it to ssh */
    const char *home; /* on this machine; likewise */
};

/* Returns one login for each host, or NULL. */
struct login *gcloud_logins(struct arena *arena, const struct gcloud_query *query,
                            const struct gcloud_node *node, struct gcloud_user user,
                            struct error *err);
