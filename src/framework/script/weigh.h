/* Weighs the signs in a program against each other. */
#pragma once

#include "framework/framework.h"
#include "framework/script/scan.h"

/* `sightings` has SIGN_COUNT entries, and the traits borrow their evidence. `keras_default` holds
 * the sign for the backend that Keras takes unless the script names one. */
struct traits script_traits(const struct sighting *sightings, sign_set keras_default);
