/* Describes a model from the names and shapes of its stored tensors. */
#pragma once

#include "estimate/model/model.h"
#include "weights/safetensors.h"

/* `model` holds what its config gave, if it has one. The tensors are sorted by name. */
int model_from_tensors(struct arena *arena, struct tensors tensors, struct model *model,
                       struct error *err);
