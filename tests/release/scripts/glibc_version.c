/* Opens the TPU, and says under which C library. */
#include <gnu/libc-version.h>
#include <slicerun/slicerun.h>
#include <stdio.h>

int main(void)
{
    slicerun_accelerator *accelerator;
    slicerun_error *error = slicerun_accelerator_create(NULL, &accelerator);
    if (error) {
        fprintf(stderr, "%s\n", slicerun_error_message(error));
        return 1;
    }
    int devices = 0;
    while (slicerun_local_device(accelerator, devices))
        devices++;
    printf("%d devices under glibc %s\n", devices, gnu_get_libc_version());
    slicerun_accelerator_destroy(accelerator);
    return 0;
}
