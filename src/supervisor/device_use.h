/* Warns of a job that has succeeded without using all the devices that it held. */
#pragma once

struct attempt;
struct task;

/* Takes what follows "used " in a status line. */
void device_use_add(struct task *task, const char *count);

void device_use_report(struct attempt *attempt);
