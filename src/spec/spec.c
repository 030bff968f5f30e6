#include "spec/spec.h"

const struct field JOB_SPEC_FIELDS[] = {
#define SPEC(type, name) {FIELD(job_spec, name)},
#include "spec/spec.def"
#undef SPEC
    {0},
};
