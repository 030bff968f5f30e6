/* The commands, and what each is given. */
#pragma once

#include "base/env.h"
#include "cli/options.h"
#include "io/install.h"
#include "launch/message.h"

struct invocation {
    struct arena *arena;
    const struct command *command;
    struct strings words; /* all but the program's name */
    struct options options;
    struct env env;
    struct install install;
    bool is_left_out;   /* the error only says why this launcher has nothing to do */
    int failure_status; /* the exit status for an error, if it is not the usual one */
};

struct command {
    const char *name;
    const char *alias; /* or NULL */
    enum command_bit bit;
    bool stops_at_operand;
    const char *operands;
    const char *summary;

    /* Returns the exit status, or -1 with `err` set. */
    int (*run)(struct invocation *call, struct error *err);
};

extern const struct command LAUNCH_COMMAND;
extern const struct command TEST_COMMAND;
extern const struct command EXEC_COMMAND;
extern const struct command SYNC_COMMAND;
extern const struct command TOPOLOGY_COMMAND;
extern const struct command CONFIG_COMMAND;
extern const struct command ENV_COMMAND;
extern const struct command DOCTOR_COMMAND;
extern const struct command EXPLAIN_COMMAND;
extern const struct command ESTIMATE_COMMAND;
extern const struct command JOBS_COMMAND;
extern const struct command LOGS_COMMAND;
extern const struct command STOP_COMMAND;

/* Ends with NULL. */
extern const struct command *const COMMANDS[];

/* Writes data to standard output. */
int print(const struct buf *text, struct error *err);
