/* The few compiler extensions that the project uses. */
#pragma once

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define VPRINTF_LIKE(index) __attribute__((format(printf, index, 0)))
#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))

/* Calls `function(&variable)` when the variable goes out of scope. */
#define SCOPED(function) __attribute__((cleanup(function)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
