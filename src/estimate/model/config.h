/* Describes a model from Transformers' config.json. */
#pragma once

#include "estimate/model/model.h"
#include "weights/document.h"

/* Fills all but the model's name and origin. An unknown family leaves the counts at 0, and an
 * unknown class around a known family leaves them inexact. */
int model_from_config(struct arena *arena, json_object *config, struct model *model,
                      struct error *err);
