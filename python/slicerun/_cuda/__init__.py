"""--map-cuda: the script's own code sees CUDA, while torch and other libraries see the TPU.

The script's files are rewritten as they are compiled (`sources`, `rewriting`), so that what they
give to a library, or ask of a device, passes through `hooks`. `facade` is their torch.cuda. No
operation on tensors is intercepted. `runtime` changes the few names of torch that mean the same
to every caller, `spawning` hands out chips, and `limits` names what cannot be mapped.
"""
