/* The repairs that the packages on the hosts need, as doctor lists them. */
#pragma once

#include "doctor/checkup/repair_table.h"
#include "job/run.h"

void repair_list_append_text(struct buf *out, const struct run *run, struct repair_table table);

/* An array, with one object for each repair and installed version. */
void repair_list_append_json(struct buf *out, const struct run *run, struct repair_table table);
