/* Takes a survey in a child process, so that a slow disk or Python stops no heartbeat. */
#pragma once

#include "io/channel.h"
#include "survey/survey.h"

struct surveyor {
    struct channel *launcher; /* set by the owner; it gets the AGENT_SURVEYED frame */
    struct channel child;
    pid_t pid; /* 0 unless a survey is under way */
};

void surveyor_start(struct surveyor *surveyor, const struct survey_request *request,
                    bool is_claimed_elsewhere);

/* Ends a survey that is under way, unanswered. */
void surveyor_stop(struct surveyor *surveyor);
