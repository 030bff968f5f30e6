/* Has a target's hosts examined: for `slicerun doctor`, and before a launch. */
#pragma once

#include "doctor/checkup/fixes.h"
#include "doctor/checkup/repair_table.h"
#include "doctor/health.h"
#include "hosts/target.h"

/* visit.c */

/* Judges the checkups in the hosts' last surveys. */
struct health_findings doctor_judge(const struct target *target, struct health_purpose purpose);

/* Asks again while `is_pending` holds for some finding, for as long as a job takes to end. Fails
 * if a host is lost. */
int doctor_await(struct target *target, struct health_purpose purpose,
                 bool (*is_pending)(const struct health_finding *, const void *context),
                 const void *context, struct error *err);

/* The cheap checks. Warns, and fails for what would make the job fail. */
int doctor_check_launch(struct target *target, const struct request *request,
                        const struct plan *plan, struct error *err);

/* output.c: hosts with the same finding share a line, and a command. */

/* Leaves out what is below `least`. */
void health_append_text(struct buf *out, const struct target *target,
                        struct health_findings findings, enum health_level least);
void health_append_json(struct buf *out, const struct target *target,
                        struct health_findings findings);

/* repair_list.c: the repairs that the packages on the hosts need. */

void repair_list_append_text(struct buf *out, const struct target *target,
                             struct repair_table table);
void repair_list_append_json(struct buf *out, const struct target *target,
                             struct repair_table table);

/* choose_fixes.c */

/* Says what --fix can do, and asks. It disconnects the hosts first, since a person may take longer
 * than they would wait. Fails if it must ask and has no terminal. */
int doctor_choose_fixes(struct target *target, struct health_findings findings,
                        bool removes_unasked, struct fixes *chosen, struct error *err);

/* Has every connected host carry out those that are its own. */
void doctor_send_fixes(struct target *target, const struct fixes *fixes);
