/* Help texts, made from the tables of commands and options. */
#pragma once

#include "cli/command.h"

void help_append_overview(struct buf *out);
void help_append_command(struct buf *out, const struct command *command);

/* The whole of docs/reference.md. */
void help_append_reference(struct buf *out);
