/* The `*_config` keys, which hold keys of their own. */
#pragma once

#include "config/config.h"
#include "config/value.h"

/* Takes any keys: they belong to libraries that slicerun does not drive. */
int section_read(const struct setting *setting, struct config_section *section);

int section_read_dynamo(const struct setting *setting, struct config_section *section);

/* The top-level dynamo_backend of 2022, which yields to the one in the section. */
int section_read_old_dynamo(const struct setting *setting, struct config_section *section);
