/* What a host is asked before anything starts on it, and how both sides put that on the wire. */
#pragma once

#include "doctor/checkup/checkup.h"
#include "doctor/checkup/fixes.h"
#include "framework/script/script.h"
#include "machine/processors.h"
#include "plan/plan.h"
#include "wire/wire.h"

struct survey_request {
    /* The first that exists becomes the job's folder; "~" is the host's home. None: stay. */
    struct strings folders;
    /* The first that can be run is used. An executable needs none, but is given its libtpu. */
    struct strings pythons;
    enum program_kind kind;
    const char *program;     /* or NULL, if the host is to look for none */
    const char *function;    /* the program's main_training_function, or NULL */
    struct env variables;    /* those of the job's own that bear on what it imports */
    bool reads_packages;     /* to learn which framework the program's libraries stand on */
    struct strings packages; /* to look for in that Python */
    bool wants_type;
    bool expects_gpus;      /* even if none is found */
    struct repairs repairs; /* made before the checkup */
    unsigned checkup_parts;
    int64_t cache_bytes; /* the bound of the job's compilation cache; 0 for none */

    /* These two are for the agent. */
    bool awaits_chips; /* first let an earlier job whose launcher has gone finish ending */
    uint64_t claim;    /* if not 0, only one agent on the host may hold this at a time */
};

struct survey {
    bool has_failed;
    struct error problem;

    const char *folder;
    const char *python; /* these are NULL unless they were asked for and found */
    const char *boot;
    const char *accelerator_type;
    struct strings packages;
    struct script script;
    struct processors processors;
    const char *torch_xla_version; /* looked for only where there are GPUs */
    struct checkup checkup;
    const char *cache_problem; /* why the job gets no compilation cache there, or NULL */

    struct strings stale_variables; /* set there, though they are a launcher's to set */
    bool is_claimed_elsewhere;

    /* How ssh reached it, which is how its peers can. NULL where ssh did not. */
    const char *address;
    const char *port;
    const char *boot_id;
};

/* Looks at this machine, and enters the job's folder. */
void survey_run(struct arena *arena, const struct survey_request *request, struct survey *survey);

bool survey_needs_python(const struct survey_request *request);

/* The path of the first that can be run, or NULL. */
const char *survey_find_python(struct arena *arena, struct strings pythons);

/* Reads a leading "~" as this machine's home folder. */
const char *survey_expand_home(struct arena *arena, const char *path);

void survey_put_request(struct buf *out, const struct survey_request *request);
struct survey_request survey_take_request(struct arena *arena, struct frame *frame);

void survey_put(struct buf *out, const struct survey *survey);
void survey_take(struct arena *arena, struct frame *frame, struct survey *survey);
