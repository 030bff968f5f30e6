/* This process's children, including the orphans that it has adopted as a subreaper.
 *
 * Only direct children are ever signalled: until we collect one, its id cannot be reused. Deeper
 * descendants become children as their parents die. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

void children_adopt_orphans(void);

bool children_exist(void);

/* Returns how many of them `visit` returned true for. */
size_t children_visit(bool (*visit)(void *context, pid_t child), void *context);

/* Returns how many could be signalled; one that runs as another user cannot. */
size_t children_kill(void);
