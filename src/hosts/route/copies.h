/* The copies of slicerun that launchers leave on a host. docs/hosts.md gives their bounds. */
#pragma once

#define COPIES_FOLDER "/.cache/slicerun" /* in the home folder */

/* If this executable is such a copy, marks it as in use until the process ends, and removes the
 * other copies that are beyond the bounds. */
void copies_tend(void);
