/* The supervisor of one host. It speaks wire/agent_protocol.h on standard input and output. */
#pragma once

/* Returns the exit status, once nothing that it started is left. */
int agent_main(void);
