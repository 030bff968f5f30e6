# A target that links to `old_glibc` keeps to symbols that glibc 2.28 has. TPU hosts are x86-64.
add_library(old_glibc INTERFACE)

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h HAS_GLIBC)
if(HAS_GLIBC AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT SLICERUN_SANITIZE)
    set(table ${CMAKE_SOURCE_DIR}/src/base/compat/old_glibc.c)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
    file(READ ${table} text)
    string(REGEX MATCHALL "\n(KEEP|REDIRECT|REPLACE)\\([a-z0-9_]+" wraps "${text}")
    list(TRANSFORM wraps REPLACE "^.*\\(" "LINKER:--wrap=")

    add_library(compat STATIC ${table})
    # Link-time optimization would part the assembly from its symbols.
    target_compile_options(compat PRIVATE -fno-lto)
    target_link_options(old_glibc INTERFACE ${wraps})
    # Both are empty from 2.34, so the linker would drop them.
    target_link_libraries(old_glibc INTERFACE -Wl,--whole-archive compat -Wl,--no-whole-archive
        -Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state)
endif()
