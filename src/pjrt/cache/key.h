/* Everything that decides what a compile produces, as bytes. */
#pragma once

#include "base/buf.h"
#include "pjrt/calls.h"

/* False if the plugin will not say what it is, or without memory. */
bool key_build(const PJRT_Client_Compile_Args *compile, struct buf *key);
