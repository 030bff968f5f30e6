#!/bin/bash
# Trains on a TPU slice whose hosts are Slurm nodes. The arguments are those of `slicerun launch`:
#
#     sbatch examples/slurm.sbatch examples/train_jax.py --steps 1000
#     sbatch --nodes 8 --partition v4-64 examples/slurm.sbatch train.py
#
# Ask for every host of one slice. slicerun and the script must be at the same path on all of them.
#
#SBATCH --job-name=slicerun
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --output=slicerun-%j.out
set -euo pipefail

# One task a host: slicerun starts the process of each chip. When one host fails the others can
# only wait for it, so Slurm is told to end them.
srun --ntasks-per-node=1 --kill-on-bad-exit slicerun launch "$@"
