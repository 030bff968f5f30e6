# Finds the compiler and the libraries, or names the packages that provide them.
function(refuse what packages)
    message(FATAL_ERROR "slicerun cannot be built without ${what}. On Debian or Ubuntu, run:\n"
                        "  apt-get install ${packages}\n"
                        "A wheel needs none of them; see docs/start.md.")
endfunction()

set(ALL_PACKAGES "gcc libc6-dev libuv1-dev libyaml-dev libjson-c-dev")
if(NOT CMAKE_C_COMPILER)
    include(CheckLanguage)
    check_language(C)
    if(NOT CMAKE_C_COMPILER)
        unset(CMAKE_C_COMPILER CACHE) # so that the next attempt looks again
        refuse("a working C compiler" "${ALL_PACKAGES}")
    endif()
    unset(CMAKE_C_COMPILER) # it has lost the arguments of CC
    unset(CMAKE_C_COMPILER CACHE)
endif()
enable_language(C)

macro(find_static_library variable package header library)
    find_library(${variable} NAMES ${library} ${ARGN})
    find_file(${variable}_HEADER ${header})
    if(NOT ${variable} OR NOT ${variable}_HEADER)
        list(APPEND missing_files "${library} with ${header}")
        list(APPEND missing_packages ${package})
    endif()
endmacro()
find_static_library(LIBUV libuv1-dev uv.h libuv.a libuv_a.a)
find_static_library(LIBYAML libyaml-dev yaml.h libyaml.a)
find_static_library(LIBJSON libjson-c-dev json-c/json.h libjson-c.a)
if(missing_packages)
    list(JOIN missing_files ", " missing_files)
    list(JOIN missing_packages " " missing_packages)
    refuse("${missing_files}" "${missing_packages}")
endif()

find_package(Threads REQUIRED)
