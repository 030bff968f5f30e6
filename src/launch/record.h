/* The folder in which a job keeps its logs. */
#pragma once

#include "base/env.h"
#include "base/error.h"

struct record {
    const char *id; /* "20260131-235959-k3f9"; later jobs sort later */
    const char *folder;
};

/* Where jobs go unless --log_dir says otherwise; NULL if the environment names no home. */
const char *record_default_parent(struct arena *arena, struct env env);

/* With no `parent`, uses the default one, or else a temporary folder. */
int record_create(struct arena *arena, const char *parent, struct env env, struct record *record,
                  struct error *err);
