/* The two of XLA's protocol buffers that PJRT makes a caller write or read. */
#pragma once

#include "base/buf.h"
#include "library/shapes.h"

/* A CompileOptionsProto for one replica on each of these devices. */
void xla_write_options(struct buf *out, const int *ids, int count);

struct signature {
    slicerun_shape *shapes; /* the inputs, and then the outputs; the caller frees it */
    size_t inputs;
    size_t outputs;
};

/* From an HloModuleProtoWithConfig. PJRT has no other way to tell a program's inputs. */
slicerun_error *xla_read_signature(const char *bytes, size_t size, struct signature *signature);
