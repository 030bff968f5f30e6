/* A command, and what it is given. */
#pragma once

#include "base/env.h"
#include "base/message.h"
#include "cli/options/options.h"
#include "io/install.h"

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

/* Writes data to standard output. */
int print(const struct buf *text, struct error *err);
