/* The ways to learn about a model, which source.c chooses among. */
#pragma once

#include "base/error.h"
#include "estimate/model/files.h"
#include "estimate/model/model.h"
#include "weights/document.h"
#include "weights/safetensors.h"

/* config.c */

/* Fills all but the model's name and origin. An unknown family leaves the counts at 0, and an
 * unknown class around a known family leaves them inexact. */
int model_from_config(struct arena *arena, json_object *config, struct model *model,
                      struct error *err);

/* library.c */

/* Leaves `model` alone if it fails. */
int model_from_library(struct arena *arena, const char *python, json_object *config,
                       struct model *model, struct error *err);

/* packing.c */

/* If the tensors are quantized in a known way, makes each one's elements the parameters that it
 * stands for. `bits` is what the config gives for a parameter, or 0. */
bool tensors_unpack(struct tensors tensors, int64_t bits);

/* size.c */

/* Whether the text has the form of 7B, 1.5b, 350M or 124000000, whatever its value. */
bool model_is_size(const char *text);

int model_from_size(struct arena *arena, const char *text, struct model *model, struct error *err);

/* Fills the gaps in the shape of a model whose parameters are counted, and notes that. */
void model_complete_shape(struct arena *arena, struct model *model);

/* tensors.c */

/* `model` holds what its config gave, if it has one. The tensors are sorted by name. */
int model_from_tensors(struct arena *arena, struct tensors tensors, struct model *model,
                       struct error *err);

/* The same for the parameters of a model that has been built, which leave no doubt. */
int model_from_parameters(struct arena *arena, struct tensors tensors, struct model *model,
                          struct error *err);

/* weights.c */

/* From whichever weights are there. Returns 1, 0 if there are none, or -1. */
int model_weights_find(struct model_files files, struct model *model, struct error *err);

/* From the files that an index lists. `name` is the index's own. */
int model_weights_of_index(struct model_files files, const char *name, json_object *index,
                           struct model *model, struct error *err);

/* From safetensors files. One named like model-00001-of-00003 brings the other two with it. */
int model_weights_of_files(struct model_files files, struct strings names, struct model *model,
                           struct error *err);
