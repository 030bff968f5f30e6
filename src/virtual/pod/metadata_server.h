/* Answers for each virtual host as Compute Engine's metadata server does on a TPU VM. */
#pragma once

#include "virtual/pod/pod.h"

/* Serves for as long as the process lives. */
void metadata_server_start(const struct pod *pod);
