"""What a dry run learns from a script, its own modules and the packages installed for it."""

import json
import subprocess
import sys

import pytest

XMP = "import torch_xla.distributed.xla_multiprocessing as xmp\n"
ACCELERATE = "from accelerate import Accelerator\nAccelerator()\n"
GUARD = "if __name__ == '__main__':\n    "
OPTIONAL_JAX = "try:\n    import jax\nexcept ImportError:\n    jax = None\n"
UTILS = XMP + (
    "def run_all(f): xmp.spawn(f)\n"
    "def helper(): pass\n"
    "def main(): run_all(helper)\n"
    "def train(): run_all(helper)\n"
    "def to_jax():\n    import jax\n    return jax.jit(helper)\n"
    "class Runner:\n    def go(self): xmp.spawn(helper)\n"
)


@pytest.fixture
def read(slicerun):
    def dry_run(source, *flags, target=("train.py",), **options):
        slicerun.write("train.py", source)
        return slicerun(
            "launch", "--virtual", "v4-8", "--dry-run", *flags, *target, **options
        ).stderr

    slicerun.env["HOME"] = str(slicerun.folder)
    for name in "KERAS_BACKEND", "KERAS_HOME":
        slicerun.env.pop(name, None)
    slicerun.write("utils.py", UTILS)
    return dry_run


@pytest.mark.parametrize(
    "source",
    [
        ACCELERATE + "from utils import helper\nhelper()",
        ACCELERATE + "from utils import run_all, Runner",
        ACCELERATE + "from utils import *\nhelper()",
        ACCELERATE + "import utils\ndef main(): utils.helper(); model.train()\n" + GUARD + "main()",
        "from accelerate import notebook_launcher\ndef colab():\n    notebook_launcher(main)\n",
        XMP + "def fit(): xmp.spawn(f)\ndef main():\n    'Not fit().'\n    vars(args)\nmain()",
        XMP + "def again(): again(); xmp.spawn(f)",
        XMP + "def main(): xmp.spawn(f)\n" + GUARD + "f()",
        "import torch_xla.runtime as xr\nasync def unused():\n    xr.use_spmd()\nf()",
        "from transformers import Trainer\n" + OPTIONAL_JAX,
        "from transformers import Trainer\nimport jax",
        "import transformers\n"
        + OPTIONAL_JAX
        + "if jax: jax.random.key(0)\ntransformers.Trainer()",
        "from trl import SFTTrainer\ndef export():\n    import flax",
        "import torch\n" + OPTIONAL_JAX,
        "import torch\nif TYPE_CHECKING:\n    import jax",
        "import torch\ndef haiku(): pass\nhaiku()",
        "import torch, jax\nmodel.to('xla')",
        "import jax, torch_xla\njax.jit(kernel)\ntorch_xla.sync()",
        ACCELERATE + "from pytorch_lightning import seed_everything\nseed_everything(0)",
        ACCELERATE + "import lightning as L\nL.seed_everything(0)",
        "import os\nos.environ['KERAS_BACKEND'] = 'torch'\nimport keras",
    ],
)
def test_code_that_does_not_run_leaves_one_process_per_chip(read, source):
    assert "4 processes, one per chip" in read(source)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("from utils import run_all as go\ngo(f)", "xmp.spawn at utils.py:2"),
        ("from utils import *\ntrain()", "xmp.spawn at utils.py:2"),
        ("import utils\nutils.Runner().go()", "xmp.spawn at utils.py:10"),
        ("import utils\ngetattr(utils, name)()", "xmp.spawn at utils.py"),
        ("from utils import xmp\nxmp.spawn(f)", "xmp.spawn at train.py:2"),
        ("from utils import main", "xmp.spawn at utils.py:2"),
        (XMP + "def main(): xmp.spawn(f)", "xmp.spawn at"),
        (XMP + "@app.command()\ndef fit(): xmp.spawn(f)\n" + GUARD + "app()", "xmp.spawn at"),
        (XMP + "import fire\ndef fit(): xmp.spawn(f)\n" + GUARD + "fire.Fire()", "xmp.spawn at"),
        (XMP + "def fit(): xmp.spawn(f)\nJOBS = {'fit': fit}", "xmp.spawn at"),
        (XMP + "def fit(): xmp.spawn(f)\nprint(f'{fit()}')", "xmp.spawn at"),
        (XMP + "def fit(): xmp.spawn(f)\nvars()[name]()", "xmp.spawn at"),
        ("import cProfile, utils\ncProfile.run('utils.train()')", "xmp.spawn at"),
        (XMP + "class T(TestCase):\n    def test(self): xmp.spawn(f)", "xmp.spawn at"),
        (XMP + "if args.tpu:\n    xmp.spawn(f)", "xmp.spawn at"),
        ("from torch_xla.distributed.xla_multiprocessing import *\nspawn(f)", "spawn at"),
        ("def m():\n    xr.use_spmd()\nimport torch_xla.runtime as xr\nm()", "for SPMD"),
        ("import os, torch_xla\nos.environ.update({'XLA_USE_SPMD': '1'})", "for SPMD"),
        ("import os, torch_xla\nos.environ.update(XLA_USE_SPMD='1')", "for SPMD"),
        ("import lightning as L\nL.seed_everything(0)\nL.Trainer().fit(m)", "L.Trainer at"),
        ("import torch_xla\nfrom lightning import LightningModule", "starts its own"),
        ("import lightning as L\nL.seed_everything(0)\nmake(config).fit(m)", "starts its own"),
        (OPTIONAL_JAX, "for JAX"),
        ("from transformers import AutoTokenizer, FlaxAutoModel", "for JAX"),
        ("import torch\n" + OPTIONAL_JAX + "jax.devices()", "for JAX"),
        ("import torch\ndef main():\n    import jax\n" + GUARD + "main()", "for JAX"),
        ("import torch, utils\nutils.to_jax()", "for JAX"),
        ("import jax\nfrom accelerate.utils import set_seed\njax.jit(f)", "for JAX"),
        ("import jax\nfrom lightning import seed_everything", "for JAX"),
        ("import importlib\nimportlib.import_module('jax')", "for JAX"),
        ("import torch, torchax", "for JAX"),
        ("from MaxText import train", "for JAX"),
        (
            "import os, torch\nos.environ.setdefault('KERAS_BACKEND', 'jax')\nimport keras",
            "for JAX",
        ),
        ("import keras_hub", "for JAX"),
    ],
)
def test_code_that_may_run_gets_one_process_per_host(read, source, reason):
    said = read(source)
    assert "1 process, one per host" in said
    assert reason in said


def test_the_training_function_counts_as_called(read):
    source = XMP + "def fit(): xmp.spawn(f)"
    assert "one per chip" in read(source)
    assert "one per host" in read(source, "--main_training_function", "fit")


def test_keras_has_its_backend_from_the_script_then_a_variable_then_its_file(slicerun, read):
    slicerun.write(".keras/keras.json", '{"backend": "torch"}')
    assert "one per chip" in read("import keras")
    assert "for JAX" in read("import keras", env={"KERAS_BACKEND": "jax"})
    assert "for JAX" in read("import keras", "--env", "KERAS_BACKEND=jax")
    source = "import os\nos.environ['KERAS_BACKEND'] = 'torch'\nimport keras"
    assert "one per chip" in read(source, env={"KERAS_BACKEND": "jax"})


def test_the_scripts_own_packages_are_read_wherever_python_finds_them(slicerun, read):
    for name in "src/own/train.py", "package/__init__.py", "real/model.py":
        slicerun.write(name, "import jax")
    for name in "src/own/__init__.py", "package/plain.py":
        slicerun.write(name, "")
    (slicerun.folder / "link.py").symlink_to(slicerun.write("real/train.py", "import model"))
    source = "from own import train"
    assert "one per chip" in read(source)
    assert "for JAX" in read(source, env={"PYTHONPATH": "src"})
    assert "for JAX" in read(source, "--env", "PYTHONPATH=src")
    assert "for JAX" in read("import sys\nsys.path.append('src')\n" + source)
    assert "for JAX" in read("import package.plain")
    assert "for JAX" in read("", target=("-m", "package.plain"))
    assert "for JAX" in read("", target=("link.py",))


def test_a_library_on_the_path_counts_only_for_what_it_surely_does(slicerun, read):
    slicerun.write("far/library.py", XMP + "def fit(n):\n    if n: xmp.spawn(f)\n" + OPTIONAL_JAX)
    assert "one per chip" in read("import library\nlibrary.fit(0)", env={"PYTHONPATH": "far"})


def test_installed_packages_count_for_what_they_require(slicerun, read):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", slicerun.folder / "v"], check=True
    )
    site = "v/lib/python{}.{}/site-packages".format(*sys.version_info)

    def install(name, module, *requirements):
        lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
        slicerun.write(f"{site}/{name}-1.0.dist-info/METADATA", f"Name: {name}\n{lines}")
        slicerun.write(f"{site}/{name}-1.0.dist-info/RECORD", f"{module}/__init__.py,,\n")
        slicerun.write(f"{site}/{module}/__init__.py", "")

    def model(source):
        return read(source, "--python", "v/bin/python").partition("one per ")[2].splitlines()[0]

    install("net_layers", "layers", "jax[tpu] (>=0.4)", "big-models")
    install("big_models", "models", "torch", "Net.Layers>=1; python_version > '3'")
    install("either", "either", "numpy", "jax; extra == 'jax'")
    install("tuner", "tuner", "accelerate>=1")
    install("kernels", "kernels", "jax", "torch_xla")
    install("hooked", "__editable___hooked_finder")
    origin = {"url": f"file://{slicerun.folder}/project", "dir_info": {"editable": True}}
    slicerun.write(f"{site}/hooked-1.0.dist-info/direct_url.json", json.dumps(origin))
    slicerun.write("project/src/hooked/__init__.py", "import jax")
    for source in "import layers", "import torch, models", "import hooked":
        assert model(source) == "host, for JAX", source
    for source in (
        "import either",
        "import kernels",
        "import tuner, layers",
        ACCELERATE + "import layers",
    ):
        assert model(source) == "chip", source


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("model.cuda()", "model.cuda at train.py:2"),
        ("def main():\n    Net().to(f'cuda:{rank}')\n" + GUARD + "main()", "at train.py:3"),
        ("device = torch.device('cuda')", 'torch.device("cuda") at'),
        ("torch.ones(1, device='cuda:0')", 'device="cuda:0" at'),
        ("if torch.cuda.is_available():\n    seed()\ntorch.cuda.set_device(0)", "train.py:4"),
        ("torch.distributed.init_process_group('nccl')", "nccl"),
        (ACCELERATE + "dist.init_process_group(rank=f(0), backend='nccl')", 'backend="nccl" at'),
        (ACCELERATE + "torch.ones((1, 2), device='cuda')", 'device="cuda" at'),
        ("torch.load(path, map_location='cuda:0')", 'map_location="cuda:0" at'),
        ("torch.set_default_tensor_type('torch.cuda.FloatTensor')", "FloatTensor"),
        ("assert torch.cuda.is_available(), 'no GPU'", "assert torch.cuda.is_available() at"),
        ("load(name, load_in_8bit=True)", "load_in_8bit at"),
        ("from flash_attn import flash_attn_func", "flash_attn at"),
        ("load(attn_implementation='flash_attention_2')", "flash_attention_2"),
    ],
)
def test_code_that_needs_cuda_is_named(read, source, named):
    said = read("import torch\n" + source)
    assert named in said.partition("needs CUDA")[2].splitlines()[0]
    assert "CUDA" not in read("import torch\n" + source, "--no-checks")


@pytest.mark.parametrize(
    "source",
    [
        "if torch.cuda.is_available():\n    x = 1\n\n    model.cuda()",
        "if use_gpu: x = 1; model.cuda()",
        "model = model.cuda() if torch.cuda.is_available() else model",
        "device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')",
        "device = 'cuda'\nif not torch.cuda.is_available():\n    device = 'cpu'",
        "def sync():\n    if not has_gpu:\n        return\n    torch.cuda.synchronize()\nsync()",
        "def on_gpu():\n    model.cuda()",
        "def move(device='cuda'): pass\nmove('xla')",
        "def move(): model.cuda()\nif has_gpu:\n    move()",
        "try:\n    import apex\nexcept ImportError:\n    pass",
        "with contextlib.suppress(ImportError):\n    import apex",
        "for i in range(torch.cuda.device_count()):\n    torch.cuda.get_device_name(i)",
        "assert torch.cuda.is_available() or on_tpu",
        ACCELERATE + "torch.amp.GradScaler(device='cuda')",
        ACCELERATE + "torch.save(dict(device='cuda'), path)\nsettings(device='cuda')",
        "torch.cuda.manual_seed_all(0); torch.cuda.empty_cache()\nprint(args.cuda, 'x.cuda()')",
        "parser.add_argument('--device', default='cuda')",
    ],
)
def test_guarded_cuda_code_raises_no_alarm(read, source):
    assert "CUDA" not in read("import torch\n" + source)


def test_trainers_own_fsdp_is_refused_without_spmd(slicerun, read):
    trainer = "from transformers import Trainer\n"
    setting = "config = {'xla': True, 'xla_fsdp_v2': True}"
    slicerun.write("on.json", '{"xla_fsdp_v2": true}')
    slicerun.write("off.json", '{"xla_fsdp_v2": false}')
    said = read(trainer + setting, status=2)
    assert "xla_fsdp_v2 at train.py:2" in said
    assert "--shard fsdp" in said
    for arguments in ["--fsdp_config", "on.json"], ['--fsdp_config={"xla_fsdp_v2": true}']:
        assert "--shard fsdp" in read(trainer, target=("train.py", *arguments), status=2)
    read(trainer, target=("train.py", "--fsdp_config", "off.json", "--fsdp_config"))
    read(trainer + "if args.v2:\n    " + setting)
    read(trainer + setting, env={"XLA_USE_SPMD": "1"})
    read(trainer + setting, "--no-checks")
