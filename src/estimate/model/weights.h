/* Counts a model from its stored weights. `model` holds what its config gave, if it has one. */
#pragma once

#include "estimate/model/files.h"
#include "estimate/model/model.h"

/* From whichever weights are there. Returns 1, 0 if there are none, or -1. */
int model_weights_find(struct model_files files, struct model *model, struct error *err);

/* From the files that an index lists. `name` is the index's own. */
int model_weights_of_index(struct model_files files, const char *name, json_object *index,
                           struct model *model, struct error *err);

/* From safetensors files. One named like model-00001-of-00003 brings the other two with it. */
int model_weights_of_files(struct model_files files, struct strings names, struct model *model,
                           struct error *err);
