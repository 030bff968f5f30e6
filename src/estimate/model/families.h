/* Each family's keys in config.json, and the values that Transformers gives the missing ones. */
#pragma once

#include "estimate/model/blueprint.h"
#include "estimate/model/config_keys.h"

struct family {
    enum model_family id;
    const char *type;   /* model_type */
    const char *prefix; /* of its classes' names */
    const char *usual_class;
    void (*read)(struct config_keys keys, struct blueprint *print);
};

/* Both return NULL for a family that is not known. */
const struct family *family_of_type(const char *model_type);
const struct family *family_of_class(const char *class_name, enum task *task);

struct vision_tower family_read_vision(struct config_keys keys);

/* What a config of any other family gives under the usual names. It is never refused. */
struct model_shape family_read_unknown(struct config_keys keys);
