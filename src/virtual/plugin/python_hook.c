#include "virtual/plugin/python_hook.h"

#include "base/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It runs in __main__, and so binds no name. The plugin's folder is in hex, to need no quoting. */
#define STATEMENT                                                                                  \
    "__import__('runpy').run_path(__import__('os').fsdecode(bytes.fromhex('%s'))"                  \
    " + '/python/boot.py')['load']('_repairs.installer').enable('virtual')"

static struct {
    void *(*this_thread)(void);
    int (*lock)(void);
    void (*unlock)(int state);
    int (*run)(const char *statement, void *flags);
    int (*call_soon)(int (*function)(void *), void *argument);
} python;

#define FIND(member, name) (python.member = (__typeof__(python.member))dlsym(RTLD_DEFAULT, name))

static int enable_repairs(UNUSED void *argument)
{
    Dl_info self;
    char path[PATH_MAX];
    if (!dladdr(&python, &self) || !realpath(self.dli_fname, path))
        return 0;
    char folder[2 * PATH_MAX] = "";
    size_t length = (size_t)(strrchr(path, '/') - path);
    for (size_t i = 0; i < length; i++)
        snprintf(&folder[2 * i], sizeof "ff", "%02x", (unsigned char)path[i]);
    char statement[sizeof STATEMENT + sizeof folder];
    snprintf(statement, sizeof statement, STATEMENT, folder);
    python.run(statement, NULL);
    return 0;
}

void python_hook_run(void)
{
    FIND(this_thread, "PyGILState_GetThisThreadState");
    FIND(lock, "PyGILState_Ensure");
    FIND(unlock, "PyGILState_Release");
    FIND(run, "PyRun_SimpleStringFlags");
    FIND(call_soon, "Py_AddPendingCall");
    if (!python.this_thread || !python.lock || !python.unlock || !python.run || !python.call_soon ||
        !python.this_thread())
        return;
    /* The framework holds locks now, so later is safer. Only the main thread takes such calls. */
    if (syscall(SYS_gettid) == getpid() && python.call_soon(enable_repairs, NULL) == 0)
        return;
    int state = python.lock();
    enable_repairs(NULL);
    python.unlock(state);
}
