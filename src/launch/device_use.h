/* Warns of a job that has succeeded without using all the devices that it held. */
#pragma once

struct job;
struct job_task;

/* Takes what follows "used " in a status line. */
void device_use_add(struct job_task *task, const char *count);

void device_use_report(struct job *job);
