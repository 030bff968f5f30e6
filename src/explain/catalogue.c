#include "explain/catalogue.h"

#include "base/compiler.h"
#include "base/text.h"

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FACTS(...) ((const struct fact_rule[]){__VA_ARGS__, {0}})

#define STORE_BF16                                                                                 \
    "Mixed precision keeps float32 weights; with torch_xla, `--env XLA_USE_BF16=1` "               \
    "stores everything in bf16, which halves them and loses small updates. "
#define SPREAD_ARRAYS                                                                              \
    "Spread large arrays over the devices with jax.sharding.NamedSharding, and let jax.jit reuse " \
    "its inputs' memory with donate_argnums."

const struct kind KINDS[] = {
    {
        .name = "preemption",
        .rank = RANK_OUTSIDE,
        .cause = "The machines were taken back while the job ran. The script is not at fault.",
        .fix = "Create the TPU again and resume from the last checkpoint. A script that saves "
               "on SIGTERM loses the least.",
        .signs[PROOF] = PHRASES(
            "has state PREEMPTED", "state: PREEMPTED", "state is PREEMPTED", "in state PREEMPTED",
            "status: PREEMPTED", "terminal state PREEMPTED", "unhealthy state PREEMPTED",
            "TPU was preempted", "TPU has been preempted", "TPU is preempted", "TPU got preempted",
            "node was preempted", "node has been preempted", "instance was preempted",
            "VM was preempted", "compute.instances.preempted",
            "TPUPollingThread found TPU*in state*PREEMPTED", "has a preemption notice",
            "is being preempted", "DUE TO PREEMPTION",
            "terminated in response to imminent node shutdown", "health UNHEALTHY_MAINTENANCE",
            "Cluster is preempted", "cluster was preempted", "TPU VM has been preempted",
            "instance has been preempted", "slice was preempted", "Reason: PreemptionByScheduler"),
        .signs[UNLESS_RECOVERED] = PHRASES("ShutdownHook: lame workers found"),
        .signs[SUSPICION] = PHRASES("This TPU has state DELETING", "This TPU has state TERMINATED",
                                    "This TPU has terminal state", "Received preemption notice",
                                    "Preemption notice received", "received a preemption notice",
                                    "SIGTERM caught at"),
    },
    {
        .name = "host-oom",
        .rank = RANK_CAUSE,
        .cause = "The host ran out of RAM, which is apart from the TPU's memory. Each process "
                 "holds its own copy of the model and the data.",
        .fix = "Load less in each process: stream or memory-map the data, use fewer loader "
               "workers, or run one process per host. `dmesg | grep -i oom` on the host shows "
               "what the kernel killed. After a bus error, enlarge /dev/shm.",
        .signs[PROOF] = PHRASES(
            "Out of memory: Kill process", "Out of memory: Killed process", "invoked oom-killer",
            "oom-kill:constraint", "Reason: OOMKilled", "^OOMKilled$", "killed by the OOM killer",
            "out-of-memory killer ended", "tried to allocate more memory than is available",
            "crashed after using all available RAM", "killed due to the node running low on memory",
            "killed due to memory pressure", "node was low on resource: memory",
            "Exceeded job memory limit", "DefaultCPUAllocator: can't allocate memory",
            "DefaultCPUAllocator: not enough memory", "Errno 12] Cannot allocate memory",
            "unable to mmap*Cannot allocate memory", "^MemoryError$", "_ArrayMemoryError",
            "std::bad_alloc", "OOMKilled: true", "Container was OOM killed", "oom_kill event",
            "pthread_create*Cannot allocate memory"),
        .signs[SUSPICION] =
            PHRASES("^Killed$", "terminated with signal SIGKILL", "killed by signal: Killed",
                    "killed by SIGKILL", "killed by signal 9", "died with <Signals.SIGKILL",
                    "Signal 9 (SIGKILL)", "exitcode: -9", "exit code 137", "exit status 137",
                    "exited with code 137", "exited with status 137", "return code 137",
                    "returncode -9", "exit codes of the workers are {SIGKILL",
                    "bus error encountered in worker", "workers are out of shared memory",
                    "unable to allocate shared memory", "exitcode: 137"),
        .facts = FACTS({"pid", FACT_NUMBER, "Killed process"},
                       {"resident_bytes", FACT_BYTES, "anon-rss"}),
    },
    {
        .name = "hbm-oom-compile",
        .rank = RANK_CAUSE,
        .cause = "One compiled program needs more memory (HBM) than one device has.",
        .fix = "Lower the batch or the sequence length for each device, recompute activations, "
               "or use bf16. If the weights are too large, shard the model with `slicerun launch "
               "--shard auto`. " STORE_BF16 "`slicerun estimate-memory MODEL` says what would fit.",
        .fix_for_jax = "Lower the batch or the sequence length for each device, recompute "
                       "activations with jax.checkpoint, or use bfloat16. " SPREAD_ARRAYS,
        .signs[PROOF] = PHRASES("out of memory in memory space hbm", "Exceeded hbm capacity",
                                "Ran out of memory on HBM", "exceeds available HBM",
                                "CompileTimeHbmOom", "would exceed memory*space=hbm"),
        .signs[UNLESS_RECOVERED] =
            PHRASES("Total hbm usage >= #", "Largest program allocations in hbm",
                    "Program hbm requirement #"),
        .signs[SUSPICION] = PHRASES("Allocation (size=#) would exceed memory"),
        .facts =
            FACTS({"used_bytes", FACT_BYTES, "hbm. Used"},
                  {"used_bytes", FACT_BYTES, "required for HLO temporaries"},
                  {"limit_bytes", FACT_BYTES, "hbm. Used*of"},
                  {"limit_bytes", FACT_BYTES, "exceeds available HBM"},
                  {"excess_bytes", FACT_BYTES, "Exceeded hbm capacity by"},
                  {"requested_bytes", FACT_BYTES, "Allocation (size"},
                  {"limit_bytes", FACT_BYTES, "would exceed memory (size"},
                  {"argument_bytes", FACT_BYTES, "Arguments and results take"},
                  {"argument_bytes", FACT_BYTES, "program #G arguments"},
                  {"argument_bytes", FACT_BYTES, "program #M arguments"},
                  {"temporary_bytes", FACT_BYTES, "Arguments and results take*and temporaries"},
                  {"temporary_bytes", FACT_BYTES, "reserved #M program"},
                  {"temporary_bytes", FACT_BYTES, "reserved #G program"}),
    },
    {
        .name = "hbm-oom-run",
        .rank = RANK_CAUSE,
        .cause = "A buffer or a program does not fit in the device's memory (HBM) beside what is "
                 "there already. The host's RAM does not count towards it.",
        .fix = "Lower the batch for each device, and let go of tensors that are no longer "
               "needed. If the weights do not fit, use bf16 or shard the model with `slicerun "
               "launch --shard auto`. " STORE_BF16
               "`slicerun estimate-memory MODEL` says what would fit.",
        .fix_for_jax = "Make the arrays smaller, with a lower batch or bfloat16, and delete those "
                       "that are no longer needed. " SPREAD_ARRAYS,
        .signs[PROOF] = PHRASES(
            "Error allocating device buffer", "Error loading program*Attempting to reserve",
            "Attempting to allocate #*That was not possible",
            "Attempting to reserve #*at the bottom of memory",
            "Attempting to reserve #*That was not possible", "RuntimeBufferAllocationFailure",
            "RuntimeProgramAllocationFailure", "Out of memory while trying to allocate #",
            "Failed to allocate request for #*on device ordinal", "CUDA out of memory",
            "RESOURCE_EXHAUSTED: Failed to allocate request",
            "RESOURCE_EXHAUSTED: Attempting to allocate #",
            "RESOURCE_EXHAUSTED: Attempting to reserve #"),
        .signs[SUSPICION] = PHRASES("Cuda failure 'out of memory'"),
        .facts = FACTS({"requested_bytes", FACT_BYTES, "Attempting to allocate"},
                       {"requested_bytes", FACT_BYTES, "Attempting to reserve"},
                       {"requested_bytes", FACT_BYTES, "trying to allocate"},
                       {"requested_bytes", FACT_BYTES, "Tried to allocate"},
                       {"requested_bytes", FACT_BYTES, "Failed to allocate request for"},
                       {"free_bytes", FACT_BYTES, "not possible. There are"},
                       {"reservable_bytes", FACT_BYTES, "reserved, and"}),
    },
    {
        .name = "vmem-oom",
        .rank = RANK_CAUSE,
        .cause = "One operation or kernel needs more than the chip's small vector memory (VMEM). "
                 "Sharding the model does not change that.",
        .fix = "Give the kernel smaller blocks, or raise its share with "
               "--xla_tpu_scoped_vmem_limit_kib in LIBTPU_INIT_ARGS.",
        .signs[PROOF] =
            PHRASES("out of memory in memory space vmem", "out of memory in memory space smem",
                    "Exceeded vmem capacity", "exceeded scoped vmem limit",
                    "CompileTimeScopedVmemOom", "would exceed memory*space=vmem"),
        .signs[UNLESS_RECOVERED] =
            PHRASES("Largest program allocations in vmem", "Program vmem requirement #"),
        .facts = FACTS({"used_bytes", FACT_BYTES, "vmem. Used"},
                       {"used_bytes", FACT_BYTES, "Scoped allocation with size"},
                       {"limit_bytes", FACT_BYTES, "vmem. Used*of"},
                       {"limit_bytes", FACT_BYTES, "Scoped allocation with size*and limit"},
                       {"excess_bytes", FACT_BYTES, "Exceeded vmem capacity by"},
                       {"excess_bytes", FACT_BYTES, "vmem limit by"}),
    },
    {
        .name = "tpu-in-use",
        .rank = RANK_CAUSE,
        .cause = "Another live process holds the chips: an earlier job, a notebook's kernel, or "
                 "this job's own parent. It can read like a matter of permissions.",
        .fix = "`slicerun doctor` names the holder, as does `sudo lsof -w /dev/accel* "
               "/dev/vfio/*`. Stop it, or restart the notebook's kernel.",
        .signs[PROOF] = PHRASES(
            "TPU is already in use", "TPU initialization failed: Device or resource busy",
            "libtpu.so is already in use", "already in use by process with pid",
            "open(/dev/accel#): Operation not permitted",
            "open(/dev/accel#): Device or resource busy",
            "open(/dev/vfio/#): Device or resource busy",
            "open(/dev/vfio/#): Operation not permitted", "Device or resource busy; Couldn't open",
            "Operation not permitted; Couldn't open device",
            "Failed to start SliceBuilder on port #: Address already in use"),
        .signs[SUSPICION] =
            PHRASES("Couldn't open iommu group", "Couldn't open device: /dev/accel"),
        .signs[IF_FAILED] = PHRASES("libtpu.so already in used by another process",
                                    "libtpu.so already in use by another process",
                                    "No address added out of total # resolved for [::]:847#"),
        .facts = FACTS({"pid", FACT_NUMBER, "in use by process with pid"},
                       {"device", FACT_WORD, "failed: open("}),
    },
    {
        .name = "stale-lockfile",
        .rank = RANK_SETUP,
        .cause = "libtpu could not take its lock file. A crashed run or another user may have "
                 "left it, but a live process may also hold it.",
        .fix = "Check with `slicerun doctor` that nothing holds the TPU. Only then remove "
               "/tmp/libtpu_lockfile.",
        .signs[PROOF] = PHRASES(
            "error when accessing libtpu multi-process lockfile",
            "libtpu_lockfile: Permission denied", "Permission denied: '/tmp/libtpu_lock",
            "libtpu_lockfile': Operation not permitted", "lockfile. Run sudo rm /tmp/libtpu_lock"),
    },
    {
        .name = "abi-mismatch",
        .rank = RANK_CAUSE,
        .cause = "A compiled extension, usually torch_xla, was built for another release of "
                 "torch than the one installed.",
        .fix = "Install torch and torch_xla of one release, in one command: `pip install "
               "torch==X.Y.0 'torch_xla[tpu]==X.Y.0'`.",
        .signs[PROOF] = PHRASES(
            "_XLAC*undefined symbol", "libptxla.so*undefined symbol", "undefined symbol: _ZN#torch",
            "undefined symbol: _ZNK#torch", "undefined symbol: _ZN#c#", "undefined symbol: _ZNK#c#",
            "undefined symbol: _ZN2at#", "undefined symbol: _ZNK2at#", "_XLAC*Symbol not found",
            "operator torchvision::nms does not exist"),
        .facts = FACTS({"symbol", FACT_WORD, "undefined symbol"}),
    },
    {
        .name = "missing-shared-lib",
        .rank = RANK_CAUSE,
        .cause = "The loader cannot find a shared library, or finds too old a one. Conda and "
                 "virtual environments often keep libpython off its path.",
        .fix = "Add the folder that has the library to LD_LIBRARY_PATH (for libpython, the lib "
               "folder of the Python installation), or install it.",
        .signs[PROOF] = PHRASES(
            "ImportError*cannot open shared object", "OSError: lib*cannot open shared object",
            "error while loading shared libraries", "libpython#.so*cannot open shared object",
            "libpython#m.so*cannot open shared object", "libmkl*cannot open shared object",
            "libopenblas*cannot open shared object", "version `GLIBC_#' not found",
            "version `GLIBCXX_#' not found", "version `CXXABI_#' not found"),
        .facts = FACTS({"library", FACT_WORD, "ImportError"}, {"library", FACT_WORD, "OSError"},
                       {"library", FACT_WORD, "loading shared libraries"}),
    },
    {
        .name = "pjrt-mismatch",
        .rank = RANK_CAUSE,
        .cause = "libtpu or jaxlib is of a release that does not suit the framework. JAX, "
                 "torch_xla and TensorFlow each want their own libtpu.",
        .fix = "Install the framework with its extra, which pins libtpu: `pip install -U "
               "'jax[tpu]'` or `pip install 'torch_xla[tpu]'`; for TorchTPU, `pip install -U "
               "torch-tpu libtpu`. Keep one framework to an environment.",
        .signs[PROOF] = PHRASES(
            "Mismatched PJRT plugin", "Unexpected PJRT_*size: expected #",
            "plugin is likely built with a later version",
            "is older than the minimum supported version*PJRT",
            "Plugin PJRT API version*is older than", "Incompatible PJRT plugin",
            "PJRT API major version*does not match", "requires a libtpu version that's at most",
            "Pallas TPU requires a recent libtpu", "Failed to deserialize the Mosaic module",
            "GetPjrtApi not found in", "libtpu.so: undefined symbol",
            "jaxlib is version*but this version of jax requires",
            "jaxlib version*is newer than and incompatible with jax",
            "module 'libtpu' has no attribute"),
        .facts = FACTS({"plugin_version", FACT_WORD, "plugin PJRT API version"},
                       {"plugin_version", FACT_WORD, "built with PJRT API version"},
                       {"framework_version", FACT_WORD, "and framework PJRT API version"}),
    },
    {
        .name = "tensorflow-conflict",
        .rank = RANK_CAUSE,
        .cause = "TensorFlow, which transformers or tensorboard may import, has most likely "
                 "loaded libtpu before the framework that trains.",
        .fix = "`pip uninstall tensorflow`, and install tensorflow-cpu if it is needed. For "
               "tensorboard alone, set TPU_LOAD_LIBRARY=0.",
        .signs[PROOF] = PHRASES(
            "Unknown command line flag 'xla_", "File already exists in database: tsl/",
            "File already exists in database: xla/", "File already exists in database: tensorflow/",
            "tpu_library_init_fns.inc*not available in this library",
            "tpu_executor_init_fns.inc*not available in this library"),
        .signs[SUSPICION] = PHRASES("CHECK failed: GeneratedDatabase()->Add"),
        .signs[IF_CRASHED] = PHRASES("tensorflow can conflict with torch-xla",
                                     "tensorflow::tpu::InitializeTpuLibrary"),
    },
    {
        .name = "runtime-initialized",
        .rank = RANK_CAUSE,
        .cause = "The device was used before the workers were started or had joined: a check "
                 "for a TPU, an earlier cell, or an Accelerator() outside the training function.",
        .fix = "Move all use of the device into the function that is launched, or after "
               "jax.distributed.initialize(), and restart the notebook's kernel; or use `slicerun "
               "launch`, which starts fresh interpreters.",
        .signs[PROOF] =
            PHRASES("Runtime is already initialized", "Do not use the XLA device before calling",
                    "Cannot replicate if number of devices (1) is different from",
                    "Accelerator should only be initialized inside your training function",
                    "Can't change device type after XLA runtime is initialized",
                    "distributed.initialize() must be called before any JAX"),
        .signs[SUSPICION] = PHRASES("InitializeComputationClient() can only be called once",
                                    "Check failed: !g_computation_client_initialized",
                                    "Cannot replicate if number of devices",
                                    "AcceleratorState has already been initialized"),
    },
    {
        .name = "nprocs",
        .rank = RANK_CAUSE,
        .cause = "xmp.spawn starts one process or one for each local device, and was given "
                 "another number.",
        .fix = "Pass nprocs=None, or use `slicerun launch`, which takes the number of devices "
               "in a slice or a part of it.",
        .signs[PROOF] =
            PHRASES("number of devices must be either 1 or", "Unsupported nprocs (#). Please use",
                    "ValueError: Unsupported nprocs", "can only train on 1 or 8 TPU cores",
                    "tpu_cores can only be 1, 8", "devices can only be 'auto', 1, # or"),
        .facts = FACTS({"processes", FACT_NUMBER, "Unsupported nprocs"},
                       {"processes", FACT_NUMBER, "must be either 1 or #, got"}),
    },
    {
        .name = "notebook-env-preset",
        .rank = RANK_CAUSE,
        .cause = "The environment already had TPU_PROCESS_ADDRESSES set for one process, as "
                 "Kaggle's and Colab's images do, and torch_xla kept it.",
        .fix = "Unset TPU_PROCESS_ADDRESSES and CLOUD_TPU_TASK_ID before the workers start, or "
               "use `slicerun launch`, which overwrites them.",
        .signs[PROOF] = PHRASES("Expected # worker addresses, got 1"),
        .signs[IF_FAILED] = PHRASES("ports provided in tpu_process_addresses=local$"),
        .facts = FACTS({"expected_addresses", FACT_NUMBER, "Expected"}),
    },
    {
        .name = "memlock",
        .rank = RANK_CAUSE,
        .cause = "libtpu could not lock its buffers in memory. Services, startup scripts and "
                 "containers have a low limit on that, and an ssh login has none.",
        .fix = "Lift the limit: LimitMEMLOCK=infinity for a service, --ulimit memlock=-1:-1 for a "
               "container, or `ulimit -l unlimited` in a script that root runs.",
        .signs[PROOF] = PHRASES("Couldn't mmap: Resource temporarily unavailable"),
    },
    {
        .name = "xla-dist-removed",
        .rank = RANK_CAUSE,
        .cause = "torch_xla no longer has xla_dist, on which older pod launchers and "
                 "Accelerate's depend.",
        .fix = "Start the script on every host with `slicerun launch`.",
        .signs[PROOF] = PHRASES("cannot import name 'xla_dist'",
                                "No module named torch_xla.distributed.xla_dist",
                                "torch_xla.distributed' has no attribute 'xla_dist'"),
    },
    {
        .name = "bad-xla-flag",
        .rank = RANK_CAUSE,
        .cause = "XLA was given a flag that it does not know, or a value that it cannot read.",
        .fix = "A TPU's flags, such as --xla_tpu_*, belong in LIBTPU_INIT_ARGS and not in "
               "XLA_FLAGS. Correct or remove any other: flags come and go between releases.",
        .signs[PROOF] = PHRASES("Unknown flag in XLA_FLAGS", "Unknown flags in XLA_FLAGS",
                                "Flag parsing failed in XLA_FLAGS"),
        .facts = FACTS({"flag", FACT_WORD, "Unknown flag in XLA_FLAGS"},
                       {"flag", FACT_WORD, "Unknown flags in XLA_FLAGS"}),
    },
    {
        .name = "cuda-only",
        .rank = RANK_CAUSE,
        .cause = "The script, or a library that it uses, needs CUDA, and there is no GPU.",
        .fix = "On a TPU, `slicerun launch --map-cuda` maps CUDA's devices, NCCL and autocast. "
               "It cannot map kernels or graphs (an extension, Triton, flash_attn, "
               "bitsandbytes): use PyTorch's own operations there.",
        .signs[PROOF] =
            PHRASES("which --map-cuda cannot map", "Error: Torch not compiled with CUDA enabled",
                    "Error: Found no NVIDIA driver", "Error: No CUDA GPUs are available",
                    "Error: ProcessGroupNCCL is only supported with GPUs",
                    "Error: Distributed package doesn't have NCCL built in",
                    "Error: Attempting to deserialize object on a CUDA device",
                    "has no attribute '_cuda_setDevice'"),
    },
    {
        .name = "api-removed",
        .rank = RANK_CAUSE,
        .cause = "The script, or a library that it uses, calls something that the installed "
                 "release of the framework does not have.",
        .fix = "Use the current name, or upgrade the library that makes the call.",
        .signs[PROOF] = PHRASES(
            "module 'torch_xla*has no attribute", "module 'torch' has no attribute 'xla'",
            "cannot import name*from 'torch_xla", "No module named 'torch_xla.experimental",
            "No module named 'torch_xla.distributed.data_parallel",
            "cannot import name 'is_torch_tpu_available'", "cannot import name 'is_tpu_available'",
            "module 'jax' has no attribute", "module 'jax.*was removed in JAX",
            "cannot import name*from 'jax", "AttributeError: module 'jax*has no attribute",
            "AttributeError*was removed in JAX", "No module named 'jax.experimental",
            "No module named 'jax.config'", "cannot import name*from 'accelerate",
            "'DistributedType' has no attribute 'TPU'"),
        .facts =
            FACTS({"api", FACT_WORD, "has no attribute"}, {"api", FACT_WORD, "cannot import name"},
                  {"api", FACT_WORD, "No module named"}),
    },
    {
        .name = "entry-point",
        .rank = RANK_CAUSE,
        .cause = "The launcher could not find or call the function that each process is to run. "
                 "A function from a notebook's cell cannot be sent to a fresh process.",
        .fix = "Use `slicerun launch`, which runs the script as it is; or define main() or "
               "_mp_fn(index) at the top level of a file.",
        .signs[PROOF] = PHRASES(
            "has no attribute '_mp_fn'", "Your training script should have a function named",
            "Can't get attribute*on <module '__main__'",
            "Can't get attribute*on <module '__mp_main__'", "Can't pickle local object",
            "Can't get local object", "Can't pickle <function",
            "_mp_fn() takes # positional argument", "_mp_fn() missing # required",
            "TypeError: main() missing # required", "TypeError: main() takes 0 positional",
            "start a new process before the current process has finished its bootstrapping"),
        .signs[SUSPICION] = PHRASES("AttributeError: module*has no attribute 'main'$"),
    },
    {
        .name = "save-hang",
        .rank = RANK_CAUSE,
        .cause = "Only some ranks entered a save that waits for all of them, as happens under a "
                 "test for the main process or for a rank's own best metric.",
        .fix = "Call the save on every rank; it chooses the one that writes.",
        .signs[PROOF] = PHRASES("rendezvous 'torch_xla.core.xla_model.save': Deadline",
                                "rendezvous (torch_xla/core/xla_model.py:#) save (",
                                "rendezvous (xla_model.py:#) save ("),
        .signs[SUSPICION] = PHRASES("Barrier timed out*checkpoint"),
        .signs[IF_INTERRUPTED] = PHRASES("xla_model.py, line #, in save*in rendezvous",
                                         "in rendezvous File*xla_model.py, line # in save",
                                         "xla_model.py, line #, in save rendezvous",
                                         "in save_state*in wait_for_everyone"),
    },
    {
        .name = "metadata",
        .rank = RANK_SETUP,
        .cause = "The runtime could not get the slice's description from the metadata server. "
                 "That happens in containers and on machines that are not TPU hosts.",
        .fix = "Run on the TPU host itself, with the host's network; or set "
               "TPU_SKIP_MDS_QUERY=1 and the variables from `slicerun topology TYPE --export`.",
        .signs[PROOF] =
            PHRASES("Max retries exceeded with url: /computeMetadata/v1/instance/attributes",
                    "for url: http*/computeMetadata/v1/instance/attributes",
                    "Getting metadata*failed for # tries", "Error: Failed to get TPU metadata",
                    "Failed to parse TPU version from metadata", "unexpected worker hostname",
                    "could not determine TPU worker hostnames"),
        .signs[UNLESS_RECOVERED] = PHRASES(
            "Failed to get TPU metadata", "Failed to get*from instance metadata",
            "could not determine TPU accelerator type", "could not determine TPU worker number",
            "Failed to fetch URL on try 6 out of 6",
            "ConnectionPool(host='metadata.google.internal'",
            "in 'tpu-env' (yaml) instance metadata", "cloud_tpu_init failed: KeyError",
            "cloud_tpu_init failed: ConnectionError"),
        .signs[IF_FAILED] = PHRASES("Failed to fetch URL on try"),
    },
    {
        .name = "no-topology",
        .rank = RANK_SETUP,
        .cause = "libtpu found no TPU that it can drive. The VM's image or libtpu may be too old "
                 "for the chip, a container may lack the device nodes or the host's network, or "
                 "one host of a pod was started as if it were alone.",
        .fix = "`slicerun doctor` tells these apart. For one host of a pod, use `slicerun "
               "launch --workers N`.",
        .signs[PROOF] = PHRASES(
            "Failed to get global TPU topology", "Failed to get TPU topology",
            "open(/dev/accel#): No such file", "Error: UNAVAILABLE: No TPU Platform available",
            "RuntimeError: Unable to initialize backend*No TPU Platform available",
            "initialization failed: Failed to connect to [::]:8353"),
        .signs[UNLESS_RECOVERED] =
            PHRASES("TPU initialization failed: No*device found", "no TPU device found for",
                    "Failed to find host bounds for accelerator type"),
        .signs[IF_FAILED] = PHRASES("No TPU Platform available", "No ba16c7433 device found",
                                    "No jellyfish device found"),
        .signs[IF_ON_TPU] = PHRASES("ValueError: max_workers must be greater than 0"),
    },
    {
        .name = "compile-failure",
        .rank = RANK_SETUP,
        .cause = "The TPU's compiler gave up on a program or a kernel. That is a limit or a fault "
                 "of the compiler, unless a line above tells of a lack of memory.",
        .fix = "Try the newest release of the framework with its libtpu. Else find the operation "
               "by leaving parts of the step out, and write it another way.",
        .signs[PROOF] = PHRASES("emitter.cc:#] Check failed", "Mosaic failed to compile TPU kernel",
                                "RET_CHECK failure (platforms/xla",
                                "Computation requires more parameters (#) than supported"),
        .signs[SUSPICION] = PHRASES("Check failed: xla_tpu_programs.size() > 0"),
    },
    {
        .name = "launch-divergence",
        .rank = RANK_STRANDED,
        .cause = "The ranks did not run the same programs in the same order. It looks like a "
                 "hardware fault, but is nearly always the script: work on the main process "
                 "only, or uneven numbers of batches.",
        .fix = "Give every rank the same steps, and keep collectives out of branches that "
               "depend on the rank. Check that all hosts have the same code and versions.",
        .signs[PROOF] = PHRASES("shows up in the launch group",
                                "different launch id than the current group leader",
                                "Mismatched collectives. rank", "Missing collective: rank",
                                "sync_global_devices name mismatch", "Mismatching rendezvous tag",
                                "Detected mismatch between collectives on ranks",
                                "likely caused by inconsistent TPU programs",
                                "device_put is not the same on each process"),
        .signs[SUSPICION] = PHRASES("Core halted unexpectedly", "halted unexpectedly at tag",
                                    "program continuator has halted unexpectedly",
                                    "Accelerator device halted prematurely",
                                    "Halt is unexpected, all pending programs will fail"),
        .facts = FACTS({"ranks", FACT_RANKS, "Mismatched collectives"},
                       {"ranks", FACT_RANKS, "Missing collective"}),
    },
    {
        .name = "slicebuilder",
        .rank = RANK_STRANDED,
        .cause = "A process could not reach a peer that the slice's topology promises. The peer "
                 "never started, or the topology variables or libtpu differ between processes.",
        .fix = "Start the job on every host with `slicerun launch`, or on fewer with "
               "--workers, and read the missing peer's log. Do not set only some of the "
               "topology variables.",
        .signs[PROOF] =
            PHRASES("Failed to establish SliceBuilder", "Failed to connect to SliceBuilder",
                    "Mesh build was incomplete", "Mesh build failed",
                    "initialization failed: GRPC_ERROR", "slice_builder_worker_addresses specified",
                    "initialization failed: Could not find SliceBuilder port"),
        .facts = FACTS({"address", FACT_WORD, "grpc channel to"},
                       {"task", FACT_NUMBER, "grpc channel to*Task"},
                       {"worker", FACT_NUMBER, "Task # on worker"}),
    },
    {
        .name = "pod-partial-start",
        .rank = RANK_STRANDED,
        .cause = "The runtime waited for hosts that did not join: the script was not started on "
                 "all of them, or one died while starting.",
        .fix = "Use `slicerun launch`, which starts every host and names one that does not "
               "join; add --workers to use fewer.",
        .signs[UNLESS_RECOVERED] = PHRASES(
            "TPU backend initialization is taking more than",
            "Did you run your code on all TPU hosts", "Barrier timed out*PjRT_Client_Connect",
            "Barrier timed out*Init::Wait_for_all_tasks_to_register",
            "DEADLINE_EXCEEDED*CoordinationService/RegisterTask", "Getting local topologies failed",
            "Timed out after*waiting for clients", "Failed to connect to client mesh master",
            "coordination service as cluster registration failed",
            "Failed to connect to remote server at address: grpc", "TPU worker may not be ready",
            "Timed out initializing process group", "client socket has timed out after",
            "RendezvousTimeoutError"),
        .signs[IF_INTERRUPTED] = PHRASES("Waiting to connect to client mesh master"),
    },
    {
        .name = "slice-failure",
        .rank = RANK_STRANDED,
        .cause = "The runtime tore the slice down after one worker reported an error.",
        .fix = "Read that worker's log from before this line, then run again. If the same chip "
               "fails twice, recreate the TPU.",
        .signs[PROOF] =
            PHRASES("Detected failure SLICE_FAILURE", "SLICE_FAILURE_CHIP_DRIVER",
                    "SLICE_FAILURE_SW_INJECT", "SLICE_FAILURE_INIT", "SLICE_FAILURE_WORKER",
                    "SLICE_FAILURE_FLAPPING", "Session master detected TPU session error",
                    "Terminating the libtpu controller proc"),
        .signs[SUSPICION] = PHRASES("Megascale detects a hang", "Driver must be Open to DMA map",
                                    "Unavailable*Driver not open"),
        .facts = FACTS({"failure", FACT_WORD, "SLICE_FAILURE_"},
                       {"address", FACT_WORD, "session error from worker"}),
    },
    {
        .name = "wrong-backend",
        .rank = RANK_FALLOUT,
        .cause = "The framework is not using a TPU. Either libtpu is missing, the TPU could not "
                 "be opened, or the machine or its image has none.",
        .fix = "Install `jax[tpu]`, `torch-tpu` or `torch_xla[tpu]`, and check the machine with "
               "`slicerun doctor`. `slicerun launch` stops a job that would fall back to the CPU.",
        .signs[PROOF] = PHRASES(
            "TPU may be present on this machine", "TPU-enabled jaxlib or libtpu is not installed",
            "No GPU/TPU found, falling back", "Defaulting to PJRT_DEVICE=CPU",
            "a TPU was asked for, and", "Error: libtpu not found",
            "RuntimeError: Unable to initialize backend 'tpu'*Failed to open",
            "Backend 'tpu' failed to initialize", "Unknown backend: 'tpu' requested",
            "No TPU devices were found", "Error: No TPU devices found",
            "TPU available but not used", "Missing XLA configuration", "PJRT_DEVICE is not set",
            "Exception: PyTorch XLA not installed", "XLAAccelerator can not run on your system",
            "TPUAccelerator can not run on your system",
            "Backend 'tpu' is not in the list of known backends",
            "RuntimeError: Unknown backend tpu", "No accelerator found. Please run on a TPU"),
        .signs[UNLESS_RECOVERED] = PHRASES("ModuleNotFoundError: No module named 'torch_xla'$"),
        .signs[IF_ON_TPU] =
            PHRASES("Launching training on # GPUs", "Launching training on one CPU",
                    "Launching training on CPU", "Distributed environment: MULTI_CPU",
                    "Distributed environment: NO$", "No such file or directory: 'nvidia-smi'"),
        .signs[IF_UNEXPLAINED] =
            PHRASES("TPU initialization failed", "Failed to initialize TPU system",
                    "Unable to initialize backend 'tpu'*set JAX_PLATFORMS"),
    },
    {
        .name = "peer-lost",
        .rank = RANK_SURVIVOR,
        .cause = "Another rank or host went away, and this one only noticed. A crash and a "
                 "preemption look the same from here.",
        .fix = "Read the log of the rank that stopped first, and check whether the TPU was "
               "preempted. After a very long compile, raise the heartbeat timeout.",
        .signs[PROOF] = PHRASES(
            "heartbeat timeout. This indicates", "/task:# heartbeat timeout",
            "stopped sending heartbeats", "following tasks are unhealthy",
            "has been set to ERROR in coordination service",
            "JAX distributed service detected fatal errors",
            "coordinator detected missing heartbeats", "Coordination service agent in error status",
            "Polled an error from coordination service", "Shutdown barrier has failed",
            "Shutdown barrier in coordination service has failed",
            "Failed to send heartbeat to coordination service", "Failed to meet rendezvous",
            "gloo*Connection closed by peer", "gloo*Connection reset by peer",
            "remote process exited or there was a network error", "slicerun: error: lost",
            "tried to connect with a different incarnation",
            "Failed to disconnect from coordination service"),
        .signs[UNLESS_RECOVERED] = PHRASES(
            "Error received from peer*Socket closed", "Error received from peer*Connection reset",
            "UNAVAILABLE: Socket closed", "UNAVAILABLE: Connection reset by peer",
            "grpc_message: Socket closed", "CoordinationService/PollForError",
            "CoordinationService/Heartbeat", "RendezvousConnectionError"),
        .facts = FACTS({"task", FACT_NUMBER, "replica:#/task"}),
    },
    {
        .name = "ssh",
        .rank = RANK_FALLOUT,
        .cause = "ssh could not reach a host or lost it: a key that the host or the agent lacks, "
                 "a firewall or tunnel, or a dropped connection.",
        .fix = "Try `ssh HOST true`. On Cloud TPU, run `ssh-add ~/.ssh/google_compute_engine` "
               "and check that port 22 is open to you. gcloud repeats the command after such "
               "an error, so look for a second copy of the job.",
        .signs[UNLESS_RECOVERED] = PHRASES(
            "Permission denied (publickey", "ssh] exited with return code [255]",
            "plink.exe] exited with return code", "SSH command error",
            "not added your SSH key to your ssh-agent", "kex_exchange_identification",
            "ssh_exchange_identification", "ssh: connect to host",
            "ssh: Could not resolve hostname", "Host key verification failed",
            "REMOTE HOST IDENTIFICATION HAS CHANGED", "start-iap-tunnel) Error while connecting",
            "client_loop: send disconnect", "packet_write_wait: Connection",
            "Connection to*closed by remote host", "Connection timed out during banner exchange",
            "Could not SSH into the instance", "Too many authentication failures",
            "Timeout, server*not responding",
            "Could not open a connection to your authentication agent"),
    },
    {
        .name = "broken-pool",
        .rank = RANK_SURVIVOR,
        .cause = "A child process died without a Python exception, and its pool ended the "
                 "others. This is never the first failure.",
        .fix = "Look above for the first abort or signal, or use `slicerun launch`, which "
               "names the rank that died and how.",
        .signs[PROOF] = PHRASES(
            "BrokenProcessPool: A", "process in the process pool was terminated abruptly",
            "process pool is not usable anymore", "concurrent.futures.process.BrokenProcessPool$",
            "process # terminated with signal SIGSEGV", "process # terminated with signal SIGABRT"),
    },
    {
        .name = "recompilation",
        .rank = RANK_ASIDE,
        .cause = "Steps keep compiling or waiting for the device, because shapes or graphs "
                 "change or a value is read in the loop.",
        .fix = "Pad batches to fixed shapes, and call .item() or print a tensor only every so "
               "many steps. `slicerun launch --trace` counts both.",
        .signs[PROOF] = PHRASES(
            "CompileTime too frequent", "CompileTime too slow",
            "TransferFromServerTime too frequent", "TransferFromDeviceTime too frequent",
            "torch._dynamo hit config.cache_size_limit", "torch._dynamo hit config.recompile_limit",
            "most likely user code trying to access tensor value before",
            "still compiling at step #"),
        .facts =
            FACTS({"count", FACT_NUMBER, "too frequent"}, {"steps", FACT_NUMBER, "counts during"}),
    },
    {
        .name = "tpu-logs-permission",
        .rank = RANK_ASIDE,
        .cause = "libtpu cannot write its own logs, because another user owns /tmp/tpu_logs. It "
                 "is noisy, but stops nothing.",
        .fix = "Set TPU_LOG_DIR to a folder of your own.",
        .signs[PROOF] =
            PHRASES("Could not open the log file*tpu_logs",
                    "Could not open the log file*tpu_driver", "Could not open any log file",
                    "tpu_logs: Permission denied", "Permission denied: '/tmp/tpu_logs"),
    },
};

const size_t KIND_COUNT = COUNT_OF(KINDS);

const char *const *const MARKERS[MARKER_COUNT] = {
    [MARK_CRASH] = PHRASES("SIGSEGV", "SIGABRT", "Segmentation fault", "core dumped", "^Aborted$",
                           "Fatal Python error", "terminate called after", "session crashed",
                           "kernel appears to have died", "exit status 134", "exit status 139",
                           "exit code 134", "exit code 139"),
    [MARK_INTERRUPT] =
        PHRASES("KeyboardInterrupt", "SIGINT", "SIGTERM", "most recent call first", "Timeout (#"),
    [MARK_FAILURE] =
        PHRASES("Traceback (most recent call last)", "RuntimeError", "Exception in device",
                "Check failed", "exit status +", "exit code +", "exited with status +",
                "exited with code +", "failed with status +", "initialization failed"),
    [MARK_TPU] = PHRASES("torch_xla", "libtpu", "tpu-vm", "distributed_type: TPU",
                         "distributed_type: XLA", "COLAB_TPU", "launch --tpu"),
    [MARK_PROGRESS] = PHRASES("step #", "epoch #", "loss #", "TpuDevice(id", "training finished",
                              "training complete", "iter #", "iteration #", "train_runtime",
                              "global device count #"),
    [MARK_JAX] = PHRASES("JaxRuntimeError", "jaxlib", "jax/_src", "JAX has removed its internal"),
    [MARK_TORCH] =
        PHRASES("torch_xla", "torch_tpu", "torch.OutOfMemoryError", "CUDA out of memory"),
};

static const struct {
    const char *name;
    const char *replacement;
} REPLACEMENTS[] = {
    {"xrt_world_size", "torch_xla.runtime.world_size()"},
    {"get_ordinal", "torch_xla.runtime.global_ordinal()"},
    {"get_local_ordinal", "torch_xla.runtime.local_ordinal()"},
    {"using_pjrt", "nothing: PJRT is the only runtime"},
    {"mark_step", "torch_xla.sync()"},
    {"xla_device", "torch_xla.device()"},
    {"xla", "torch_xla's own modules, such as torch_xla.device()"},
    {"pjrt", "torch_xla.runtime"},
    {"torch_xla.experimental.pjrt", "torch_xla.runtime"},
    {"torch_xla.experimental.pjrt_backend", "torch_xla.distributed.xla_backend"},
    {"torch_xla.experimental.xla_sharding", "torch_xla.distributed.spmd"},
    {"torch_xla.distributed.data_parallel", "torch_xla.launch()"},
    {"is_torch_tpu_available", "is_torch_xla_available()"},
    {"is_tpu_available", "is_torch_xla_available()"},
    {"tree_map", "jax.tree.map()"},
    {"tree_leaves", "jax.tree.leaves()"},
    {"host_id", "jax.process_index()"},
    {"host_count", "jax.process_count()"},
};

const struct kind *kind_named(const char *name)
{
    for (size_t i = 0; i < KIND_COUNT; i++) {
        if (text_equal(KINDS[i].name, name))
            return &KINDS[i];
    }
    return NULL;
}

const char *api_replacement(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(REPLACEMENTS); i++) {
        if (text_equal(REPLACEMENTS[i].name, name))
            return REPLACEMENTS[i].replacement;
    }
    return NULL;
}
