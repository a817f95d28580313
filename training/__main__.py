"""Builds the shipped weights: python -m training DATA WORK. Run it again to resume."""

import argparse
import copy
import logging
from pathlib import Path

import torch

from bids_scanrescan.builtin import head_size, labeller
from bids_scanrescan.builtin.region import SHAPE
from training.export import export
from training.head_size import train_head_size
from training.network import NearStructures, Network
from training.prepare import prepare
from training.stages import LAST_STAGE, STAGES, train


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="laid out as training/README.md says")
    parser.add_argument("work", type=Path, help="for prepared arrays and checkpoints")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("training").setLevel(logging.INFO)
    work, seed = arguments.work, arguments.seed

    prepare(arguments.data, work)
    torch.manual_seed(seed)
    network, ends = Network(), []
    for stage in STAGES:
        network = train(stage, network, arguments.data, work, seed)
        ends.append(copy.deepcopy(network.state_dict()))
    # The mean of the later stages' weights errs less than any one of them.
    later = ends[1:]
    network.load_state_dict({key: sum(each[key] for each in later) / len(later) for key in ends[0]})
    network = train(LAST_STAGE, network, arguments.data, work, seed)
    export(NearStructures(network), labeller.WEIGHTS, image=(labeller.SIDE_WIDTH, *SHAPE[1:]))
    rays = (1, len(head_size.DEPTHS), *head_size.RAYS)
    export(train_head_size(arguments.data, seed), head_size.WEIGHTS, rays=rays)


if __name__ == "__main__":
    main()
