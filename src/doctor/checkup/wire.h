/* How a checkup and repairs travel inside a survey. */
#pragma once

#include "doctor/checkup/checkup.h"
#include "doctor/checkup/fixes.h"
#include "wire/wire.h"

void checkup_put(struct buf *out, const struct checkup *checkup);
struct checkup frame_checkup(struct arena *arena, struct frame *frame);

void repairs_put(struct buf *out, struct repairs repairs);
struct repairs frame_repairs(struct arena *arena, struct frame *frame);
