/* Models of which little more than the number of parameters is known. */
#pragma once

#include "base/error.h"
#include "estimate/model/model.h"

/* Whether the text has the form of 7B, 1.5b, 350M or 124000000, whatever its value. */
bool model_is_size(const char *text);

int model_from_size(struct arena *arena, const char *text, struct model *model, struct error *err);

/* Fills the gaps in the shape of a model whose parameters are counted, and notes that. */
void model_complete_shape(struct arena *arena, struct model *model);
