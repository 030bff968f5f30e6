/* Which machines and slices the flags name. Nothing here starts anything. */
#pragma once

#include "hosts/gcloud/gcloud.h"
#include "job/invocation.h"

enum place_kind { PLACE_HERE, PLACE_VIRTUAL, PLACE_LISTED, PLACE_CLOUD };

struct place {
    enum place_kind kind;
    struct slice *slices; /* at least one; where no TPU is known, its generation is NULL */
    size_t slice_count;
    struct login *logins;         /* for each host of each slice, if listed or in the cloud */
    struct gcloud_query *queries; /* for each slice in the cloud */
};

/* With `ignores_local_tpu`, this machine is taken to have none. */
int place_find(const struct invocation *call, bool ignores_local_tpu, struct place *place,
               struct error *err);

/* Whether a flag says where to run. */
bool place_is_named(const struct options *options);

struct strings place_hosts(struct arena *arena, const struct place *place);

/* Gives a slice of listed hosts its shape, which must have as many. */
int place_set_type(struct slice *slice, const char *type, const char *source, struct error *err);
