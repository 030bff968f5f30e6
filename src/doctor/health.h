/* Judges hosts by their checkups. Nothing here does any I/O. */
#pragma once

#include "doctor/checkup/checkup.h"
#include "framework/framework.h"

enum health_level { HEALTH_OK, HEALTH_NOTE, HEALTH_WARNING, HEALTH_ERROR };

struct health_finding {
    size_t host;
    const char *check;
    enum health_level level;
    const char *kind; /* as `slicerun explain` names the failure that would follow; NULL if OK */
    const char *message;
    const char *advice;  /* or NULL */
    const char *command; /* shell text that fixes it on that host, or NULL */

    bool stops_launch;           /* the job is certain to fail */
    bool is_removable_lock;      /* these two are what --fix can see to */
    const struct holder *holder; /* or NULL */
};

struct health_findings {
    struct health_finding *items;
    size_t count;
};

/* What the hosts are to be fit for. Zeroed: for anything. */
struct health_purpose {
    const struct framework *framework;
    unsigned chips; /* a bit for each chip of a host that is needed; 0 for all */
};

/* In the order of the checks, then of the hosts. A checkup with no parts is passed over. */
struct health_findings health_judge(struct arena *arena, const struct checkup *checkups,
                                    size_t count, struct health_purpose purpose);

void health_findings_add(struct arena *arena, struct health_findings *findings,
                         struct health_finding finding);

const char *health_level_name(enum health_level level);
