/* The kinds of failure, and the words by which each is known. passage.h describes the patterns. */
#pragma once

#include <stddef.h>

/* Lower is nearer the root. Findings of one rank keep the order of the log. */
enum rank {
    RANK_OUTSIDE, /* done to the job, whatever the job then says */
    RANK_CAUSE,
    RANK_SETUP,    /* makes the runtime fail in one of the ways below */
    RANK_STRANDED, /* a rank waited for another in vain, which that one's log may explain */
    RANK_SUSPECT,  /* no kind's own: where a finding goes if its line does not prove it */
    RANK_FALLOUT,  /* follows from any of the above */
    RANK_SURVIVOR,
    RANK_ASIDE, /* never ends a job */
};

/* What a line is worth. A kind is reported by the first of these that holds. */
enum weight {
    PROOF,
    UNLESS_RECOVERED, /* proof, unless training went on after it and did not crash */
    SUSPICION,
    IF_CRASHED, /* healthy runs print the rest too, so they need a marker in the same log */
    IF_INTERRUPTED,
    IF_FAILED, /* and training did not go on after the line */
    IF_ON_TPU,
    IF_UNEXPLAINED, /* says only that something failed, and nothing else says why */
    WEIGHT_COUNT,
};

/* Lines that are no finding, and say how the run went. */
enum marker {
    MARK_CRASH,
    MARK_INTERRUPT,
    MARK_FAILURE,
    MARK_TPU,
    MARK_PROGRESS,
    MARK_JAX,
    MARK_TORCH,
    MARKER_COUNT,
};

enum fact_type { FACT_BYTES, FACT_NUMBER, FACT_WORD, FACT_RANKS };

/* The value follows the pattern. The first rule to find one for a key wins. */
struct fact_rule {
    const char *key;
    enum fact_type type;
    const char *pattern;
};

/* Every list ends with NULL, and each sign starts with four letters or digits. */
struct kind {
    const char *name;
    enum rank rank;
    const char *cause;
    const char *fix;
    const char *fix_for_jax; /* or NULL, where `fix` suits it too */
    const char *const *signs[WEIGHT_COUNT];
    const struct fact_rule *facts;
};

extern const struct kind KINDS[];
extern const size_t KIND_COUNT;
extern const char *const *const MARKERS[MARKER_COUNT];

const struct kind *kind_named(const char *name);

/* What to use instead of a function that has been removed, or NULL. */
const char *api_replacement(const char *name);
