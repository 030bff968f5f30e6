/* Where a job's hosts come from. Each source has a file in this folder, and a row in sources.c. */
#pragma once

#include "hosts/target.h"

struct host_source {
    /* The flag that asks for it, and whether that was given. The last row has neither. */
    const char *flag;
    bool (*is_named)(const struct job_spec *spec);

    bool names_type;    /* it knows the slice's type, so --accelerator-type has no place */
    bool is_virtual;    /* its hosts are all this machine, and only this launcher can start them */
    bool is_here;       /* this machine is one of them */
    bool has_phantoms;  /* only the first process runs, and the hosts lie in worker order */
    bool must_be_asked; /* the hosts alone know their type, and their addresses among themselves */

    /* Fills in the slices, and any logins. It changes nothing, so a dry run calls it too. */
    int (*find)(struct target *target, struct error *err);

    /* Makes the hosts exist, unless they do already. May be NULL. */
    int (*open)(struct target *target, struct error *err);

    /* The way to the agent of one host, by its place in the job. */
    int (*route)(struct target *target, size_t host, struct route *route, struct error *err);

    /* For when ssh was refused. Returns 0 if it is worth trying again; otherwise it may amend `err`
     * with what to do. May be NULL. */
    int (*recover)(struct target *target, struct error *err);
};

/* Ends with NULL. The first that is named is used. */
extern const struct host_source *const HOST_SOURCES[];

const struct host_source *host_source_of(const struct job_spec *spec);

/* What the sources share. */

/* The items of flags that may be repeated, and that each take a list with commas. */
struct strings source_split(struct arena *arena, struct strings lists);

/* To `login`, unless the host is known to be this machine. */
int source_route_to(struct target *target, size_t host, const struct login *login,
                    struct route *route, struct error *err);

/* A `route` for a source whose `find` fills in the logins. */
int source_route_by_login(struct target *target, size_t host, struct route *route,
                          struct error *err);

/* Gives a slice of listed hosts its shape, which must have as many. A type that comes in two forms
 * takes the one with `spread` hosts. */
int source_set_type(struct slice *slice, const char *type, size_t spread, const char *origin,
                    struct error *err);
