/* A process's place among the slices of a multislice job, from the MEGASCALE_* variables. */
#pragma once

#include "virtual/pod/claim.h"

/* Completes a claim whose place in its own slice is known. `hosts` are those of all slices. */
int multislice_resolve(struct arena *arena, const struct shape *shape, struct strings hosts,
                       struct env variables, struct claim *claim, struct error *err);

/* What the metadata of a pod with several slices says to this worker; otherwise nothing. */
struct env multislice_metadata(struct arena *arena, const struct shape *shape, struct strings hosts,
                               int worker);

/* Whether both are multislice, and call the same coordinator. */
bool multislice_is_same_job(const struct claim *a, const struct claim *b);

/* For two processes of one slice, or of one job. */
int multislice_check_agreement(const struct claim *a, const struct claim *b, struct error *err);
