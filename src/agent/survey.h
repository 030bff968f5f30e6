/* What a host is asked before anything starts on it, and how both sides put that on the wire. */
#pragma once

#include "discover/script.h"
#include "plan/plan.h"
#include "wire/wire.h"

struct survey_request {
    /* The first that exists becomes the job's folder; "~" is the host's home. None: stay. */
    struct strings folders;
    struct strings pythons; /* the first that can be run is used */
    enum program_kind kind;
    const char *program;     /* or NULL, if the host is to look for none */
    struct strings packages; /* to look for in that Python */
    bool wants_type;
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
};

/* Looks at this machine, and enters the job's folder. */
void survey_run(struct arena *arena, const struct survey_request *request, struct survey *survey);

void survey_put_request(struct buf *out, const struct survey_request *request);
struct survey_request survey_take_request(struct arena *arena, struct frame *frame);

void survey_put(struct buf *out, const struct survey *survey);
void survey_take(struct arena *arena, struct frame *frame, struct survey *survey);
