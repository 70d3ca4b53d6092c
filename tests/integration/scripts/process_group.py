"""Run two ranks over gloo on loopback, and print the batches of each rank's loaders."""

import json
import os
import sys

import tokenmill
import torch.distributed as dist
import torch.multiprocessing as mp


def read_ids(loader):
    return [batch["input_ids"].tolist() for batch in loader]


def run_rank(rank, dataset_path, store_path):
    loader_created_before_init = tokenmill.Loader(dataset_path, 16, 2)
    dist.init_process_group("gloo", init_method=f"file://{store_path}", rank=rank, world_size=2)
    result = {
        "default": read_ids(tokenmill.Loader(dataset_path, 16, 2)),
        "explicit": read_ids(tokenmill.Loader(dataset_path, 16, 2, rank=rank, world_size=2)),
        "unsharded": read_ids(tokenmill.Loader(dataset_path, 16, 2, world_size=1)),
    }
    try:
        read_ids(loader_created_before_init)
    except tokenmill.UsageError as error:
        result["early_error"] = str(error)
    results = [None, None]
    dist.all_gather_object(results, result)
    dist.destroy_process_group()
    if rank == 0:
        print(json.dumps(results))


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    mp.start_processes(run_rank, tuple(sys.argv[1:]), nprocs=2, start_method="fork")
