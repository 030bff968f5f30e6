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
};

struct command {
    const char *name;
    const char *alias; /* or NULL */
    enum command_bit bit;
    bool stops_at_operand;
    const char *operands;
    const char *summary;

    /* Returns the exit status, or -1 with `err` set. */
    int (*run)(const struct invocation *call, struct error *err);
};
