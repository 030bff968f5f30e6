/* The folder in which a job keeps its logs, and job.json, which says what it was and how it ended.
 * docs/jobs.md gives the format. */
#pragma once

#include "base/env.h"
#include "base/error.h"
#include "io/login.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

enum { RECORD_VERSION = 1, STILL_RUNNING = -1 };

/* All that a detached job has printed. */
#define RECORD_OUTPUT_FILE "output.log"

struct record {
    const char *id; /* "20260131-235959-a3f9"; later jobs sort later */
    const char *folder;
    const char *listing; /* where a job that this process created is listed, or NULL */

    struct strings command;
    const char *target;
    int64_t started; /* seconds since 1970 */
    int64_t ended;
    int exit_status;     /* or STILL_RUNNING, which a launcher that was killed leaves behind */
    const char *outcome; /* "succeeded", "failed", "stopped" or "preempted"; else NULL */

    /* The host that has the job's real record, if it is not this one. */
    struct login supervisor;
    const char *ssh_config;
};

const char *record_new_id(struct arena *arena);
bool record_is_id(const char *name);

/* Where jobs are listed, and where they go unless --log_dir says otherwise; NULL with no home. */
const char *record_default_parent(struct arena *arena, struct env env);

/* Makes the folder of a record whose command and target are set, and perhaps its id. With no
 * `parent` it uses the default one, or else a temporary folder. This process is the record's owner
 * until it exits. */
int record_create(struct arena *arena, const char *parent, struct env env, struct record *record,
                  struct error *err);

/* For a job that never started. */
void record_remove(const struct record *record, struct env env);

/* Replaces job.json in one step. */
int record_save(const struct record *record, struct error *err);

/* The members that job.json and `jobs --json` have in common, without braces. */
void record_append_json(const struct record *record, struct buf *out);

int record_load(struct arena *arena, const char *folder, struct record *record, struct error *err);

/* The launcher that is running the job, or 0. */
pid_t record_owner(const struct record *record);

/* Also sees a launcher in another container, and says yes when it cannot tell. */
bool record_is_owned(const struct record *record);

/* The ids of this machine's jobs, oldest first. */
struct strings record_list(struct arena *arena, struct env env);

/* detach.c */

/* Forks, and returns only in the child. The parent waits, and exits as the child does. Call it
 * before any thread or event loop starts. */
int detach_begin(struct error *err);

/* Sends all further output to the record's folder, and lets the parent exit with status 0. */
int detach_commit(const struct record *record, struct error *err);

/* retention.c */

struct retention {
    const struct record *own;
    pthread_t thread;
    bool is_running;
};

/* Neither struct may move until retention_finish. */
void retention_start(struct retention *retention, const struct record *own);

void retention_finish(struct retention *retention);
