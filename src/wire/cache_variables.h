/* How a job learns of its compilation cache. python/slicerun/_repairs has the other copy. */
#pragma once

#define CACHE_FOLDER_VARIABLE "SLICERUN_COMPILE_CACHE"

/* libslicerun_cache.so, and the PJRT plugin that it stands in front of. */
#define CACHE_LIBRARY_VARIABLE "SLICERUN_CACHE_LIBRARY"
#define CACHE_PLUGIN_VARIABLE "SLICERUN_CACHED_PLUGIN"

/* Set where one rank can load another's programs. One then compiles, while the others wait. */
#define CACHE_SHARING_VARIABLE "SLICERUN_CACHE_SHARING"
