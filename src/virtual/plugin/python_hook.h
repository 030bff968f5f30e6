/* A Pallas kernel can be made to run only while JAX lowers it, inside the job's own Python. The
 * plugin starts that code itself, so it reaches every process that has a virtual TPU, however it
 * was started, and none that has a real one. */
#pragma once

/* Does nothing in a program that is not Python. */
void python_hook_run(void);
