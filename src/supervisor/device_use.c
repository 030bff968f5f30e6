/* Warns of a job that has succeeded without using all the devices that it held. */
#include "supervisor/attempt_state.h"

#include "base/text.h"

enum { MAX_HOST_DEVICES = 1024 };

void device_use_add(struct task *task, const char *count)
{
    int devices;
    if (task->devices_used < MAX_HOST_DEVICES &&
        text_to_int(count, 0, MAX_HOST_DEVICES, &devices)) {
        task->devices_used += devices;
        task->has_counted_devices = true;
    }
}

void device_use_report(struct attempt *attempt)
{
    int each = attempt->plan->devices_per_process;
    size_t held = attempt->plan->count * (size_t)each;
    size_t used = 0;
    for (size_t i = 0; i < attempt->plan->count; i++) {
        const struct task *task = &attempt->tasks[i];
        /* One that cannot tell is taken to have used its share. */
        used += (size_t)(task->has_counted_devices && task->devices_used < each ? task->devices_used
                                                                                : each);
    }
    if (used == held)
        return;
    if (used == 0) {
        console_say(attempt->console, "warning: the job held the TPU and never ran anything on it");
        console_say(attempt->console,
                    "hint: see whether the script falls back to the CPU; PyTorch reaches the TPU "
                    "as accelerator.device, torch_xla.device() or TorchTPU's \"tpu\", as \"cuda\" "
                    "only with --map-cuda, and JAX only if JAX_PLATFORMS allows it");
        return;
    }
    console_say(attempt->console, "warning: the job used only %zu of its %zu TPU devices", used,
                held);
    if (attempt->plan->count == attempt->plan->hosts.count) {
        console_say(attempt->console,
                    "hint: JAX and SPMD use the devices that arrays are sharded over; a PyTorch "
                    "script that does not spawn needs --process-model chip");
    }
}
