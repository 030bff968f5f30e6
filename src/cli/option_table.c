#include "cli/options.h"

#include "topology/slice.h"

#include <stddef.h>

#define AT(field) offsetof(struct options, field)

enum {
    FOR_JOBS = FOR_LAUNCH | FOR_TEST,
    FOR_RUNS = FOR_JOBS | FOR_EXEC,
    DAY = 86400,
};

const struct option OPTIONS[] = {
    {"virtual", FOR_RUNS | FOR_TOPOLOGY, OPTION_TEXT, AT(virtual_type), "TYPE",
     .help = "Use a virtual TPU of this type, such as v4-8, on this machine."},
    {"virtual-hbm", FOR_RUNS, OPTION_BYTES, AT(virtual_hbm), "SIZE",
     .help = "HBM of each virtual device, such as 512M. Default: the real figure."},
    {"virtual-timeout", FOR_RUNS, OPTION_INT, AT(virtual_timeout), "SECONDS",
     .help = "How long the virtual TPU waits for a peer or a collective.", .fallback = "120",
     .min = 1, .max = DAY},
    {"tpu", FOR_JOBS, OPTION_FLAG, AT(tpu), .help = "Fail unless there is a TPU."},
    {"cpu", FOR_JOBS, OPTION_FLAG, AT(cpu), .help = "Run on the CPU, even if there is a TPU."},
    {"hosts", FOR_RUNS | FOR_TOPOLOGY, OPTION_LIST, AT(hosts), "A,B",
     .help = "The slice's hosts, in worker order."},
    {"accelerator-type", FOR_RUNS | FOR_TOPOLOGY, OPTION_TEXT, AT(accelerator_type), "TYPE",
     .help = "The slice's type, where it cannot be discovered."},
    {"machine_rank", FOR_JOBS, OPTION_INT, AT(machine_rank), "N",
     .help = "Run only this worker's share; start slicerun on each of the others too.",
     .max = MAX_HOSTS - 1},

    {"config_file", FOR_RUNS, OPTION_TEXT, AT(config_file), "FILE",
     .help = "Accelerate's config. Default: its default_config.yaml, if there is one."},
    {"num_processes", FOR_JOBS, OPTION_INT, AT(num_processes), "N",
     .help = "Devices on a TPU, or processes on the CPU, over all hosts.", .min = 1,
     .max = 1 << 20},
    {"num_machines", FOR_JOBS, OPTION_INT, AT(num_machines), "N",
     .help = "Fail unless the job has this many hosts.", .min = 1, .max = MAX_HOSTS},
    {"process-model", FOR_LAUNCH, OPTION_CHOICE, AT(process_model), "auto|chip|core|host",
     .help = "One process per chip (per core on tpu7x; the two words mean the same) or per host.",
     .fallback = "auto"},
    {"python", FOR_RUNS, OPTION_TEXT, AT(python), "PATH",
     .help = "The interpreter. Default: python or python3 on PATH."},
    {"module", FOR_LAUNCH, OPTION_FLAG, AT(module), .help = "Run a module, as python -m does.",
     .letter = 'm'},
    {"no_python", FOR_LAUNCH, OPTION_FLAG, AT(no_python), .help = "Run any program."},
    {"main_training_function", FOR_LAUNCH, OPTION_TEXT, AT(main_training_function), "NAME",
     .help = "What to call in a script with no entry point of its own. Default: main."},
    {"mixed_precision", FOR_LAUNCH, OPTION_CHOICE, AT(mixed_precision), "no|fp16|bf16|fp8",
     .help = "Passed to Accelerate. On a TPU, bf16 also sets XLA_USE_BF16."},
    {"downcast_bf16", FOR_LAUNCH, OPTION_FLAG, AT(downcast_bf16),
     .help = "With bf16, set XLA_DOWNCAST_BF16 instead, which keeps doubles as floats."},
    {"debug", FOR_LAUNCH, OPTION_FLAG, AT(debug), .help = "Turn on Accelerate's debug mode."},
    {"main_process_ip", FOR_JOBS, OPTION_TEXT, AT(main_process_ip), "HOST",
     .help = "MASTER_ADDR. Default: the host that has rank 0."},
    {"main_process_port", FOR_JOBS, OPTION_INT, AT(main_process_port), "PORT",
     .help = "MASTER_PORT. Default: 29500, or a free port when all hosts are this machine.",
     .max = 65535},
    {"env", FOR_RUNS, OPTION_LIST, AT(env), "NAME[=VALUE]",
     .help = "Set a variable in every process; without a value, pass on this shell's."},

    {"command", FOR_EXEC, OPTION_LIST, AT(commands), "TEXT",
     .help = "Shell text to run. Several run in order, until one fails."},
    {"framework", FOR_TEST, OPTION_CHOICE, AT(framework), "torch|jax",
     .help = "What to check with. Default: torch_xla if it is installed, else JAX."},
    {"junit", FOR_TEST, OPTION_TEXT, AT(junit), "FILE", .help = "Write the results as JUnit XML."},

    {"log_dir", FOR_RUNS, OPTION_TEXT, AT(log_dir), "FOLDER",
     .help = "Where the job's log folder goes. Default: ~/.local/state/slicerun/jobs."},
    {"grace-period", FOR_RUNS, OPTION_SECONDS, AT(grace_ms), "SECONDS",
     .help = "Time between SIGTERM and SIGKILL when the job is stopped.", .fallback = "2",
     .max = DAY},
    {"dry-run", FOR_RUNS, OPTION_FLAG, AT(dry_run), .help = "Show the plan, and start nothing."},
    {"json", FOR_RUNS | FOR_TOPOLOGY, OPTION_FLAG, AT(json),
     .help = "Print the plan or the topology as JSON."},
    {"quiet", FOR_RUNS, OPTION_FLAG, AT(quiet), .help = "Say only what is unusual.", .letter = 'q'},
    {"help", ~0U, OPTION_FLAG, AT(help), .help = "Show the command's help.", .letter = 'h'},
};

const size_t OPTION_COUNT = COUNT_OF(OPTIONS);
