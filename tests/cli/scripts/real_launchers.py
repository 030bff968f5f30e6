"""Runs the real torchrun and `accelerate launch`, each in a fork, so that torch is imported once.

Reads a JSON list of jobs from standard input. A job is a list of launchers that run at the same
time, each with its program, arguments and extra variables. Prints the flags of the real parsers.
"""

import json
import os
import sys
import traceback

ENVIRONMENT = dict(os.environ)
os.environ["USE_TORCH_XLA"] = "0"

import torch.distributed.launch  # noqa: E402
import torch.distributed.run  # noqa: E402
from accelerate.commands.launch import launch_command, launch_command_parser  # noqa: E402


def start(program, arguments, env):
    pid = os.fork()
    if pid:
        return pid
    try:
        os.dup2(2, 1)
        os.environ.clear()
        os.environ.update(ENVIRONMENT, **env)
        if program == "torchrun":
            torch.distributed.run.main(arguments)
        else:
            sys.argv = ["accelerate", *arguments]  # it looks there for the flags that were given
            launch_command(launch_command_parser().parse_args(arguments))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def flags(parser):
    return [
        {
            "names": action.option_strings,
            "takes_value": action.nargs != 0,
            "choices": list(action.choices or []),
            "default": action.default,
        }
        for action in parser._actions
        if action.option_strings and action.dest != "help"
    ]


for job in json.load(sys.stdin):
    for pid in [start(*launcher) for launcher in job]:
        assert os.waitpid(pid, 0)[1] == 0, job

torchrun = torch.distributed.run.get_args_parser()
legacy = torch.distributed.run.get_args_parser()
torch.distributed.launch.get_args_parser = lambda: legacy
torch.distributed.launch.parse_args(["script.py"])  # adds its own flags to that parser
parsers = {"torchrun": torchrun, "legacy": legacy, "accelerate": launch_command_parser()}
json.dump({name: flags(parser) for name, parser in parsers.items()}, sys.stdout)
