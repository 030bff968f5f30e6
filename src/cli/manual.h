/* Man pages, made from the tables of commands and options. */
#pragma once

#include "base/error.h"

/* Writes slicerun.1, and slicerun-COMMAND.1 for each command, into a folder that exists. */
int manual_write(const char *folder, struct error *err);
