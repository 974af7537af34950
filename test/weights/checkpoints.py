"""Files in the containers that the authors' trainers write, holding whatever tensors a test gives."""

import sys
import types
from collections import OrderedDict
from contextlib import contextmanager
from unittest import mock

import numpy as np
import torch

DIMP_ARGUMENTS = {"filter_size": 4, "num_dist_bins": 100, "bin_displacement": 0.1, "clf_feat_norm": True}


@contextmanager
def foreign_objects():
    """Yield a maker of objects whose classes can be imported only within this block, as on an author's machine."""
    with mock.patch.dict(sys.modules):

        def make(name, **attributes):
            module, _, kind = name.rpartition(".")
            for end in range(module.count(".") + 1):
                package = module.rsplit(".", end)[0]
                sys.modules.setdefault(package, types.ModuleType(package))
            vars(sys.modules[module]).setdefault(kind, type(kind, (), {"__module__": module}))
            made = getattr(sys.modules[module], kind)()
            vars(made).update(attributes)
            return made

        yield make


def _optimiser():
    weight = torch.nn.Parameter(torch.ones(2))
    optimiser = torch.optim.Adam([weight])
    weight.sum().backward()
    optimiser.step()
    return optimiser


def swintrack(path, tensors):
    torch.save({"version": 2, "model": OrderedDict(tensors)}, path)


def hift(path, tensors):
    optimiser = _optimiser().state_dict()
    optimiser["param_groups"][0]["lr"] = np.float64(1e-4)
    torch.save({"epoch": 70, "state_dict": OrderedDict(tensors), "optimizer": optimiser}, path)


def parallel(path, tensors):
    """Bare tensors, as DataParallel names them."""
    torch.save({f"module.{key}": value for key, value in tensors.items()}, path)


def _trainer(path, tensors, package, zipped, arguments=None, **more):
    with foreign_objects() as make:
        constructor = make(
            f"{package}.model_constructor.NetConstructor", fun_module="ltr.nets", args=(), kwds=arguments
        )
        losses = {
            "loss": make(f"{package}.stats.AverageMeter", history=[0.5], avg=np.float32(0.4)),
            "rate": make(f"{package}.stats.StatValue", history=[1e-4]),
        }
        saved = {
            "epoch": 50,
            "net": OrderedDict(tensors),
            "net_info": None,
            "constructor": None if arguments is None else constructor,
            "optimizer": _optimiser().state_dict(),
            "stats": OrderedDict(train=OrderedDict(losses), val=None),
            "settings": make(f"{package}.settings.Settings", env=make(f"{package}.local.EnvironmentSettings", dir="")),
        }
        torch.save(saved | more, path, _use_new_zipfile_serialization=zipped)


def cttrack(path, tensors):
    _trainer(path, tensors, "lib.train.admin", zipped=True)


def atom(path, tensors):
    scheduler = torch.optim.lr_scheduler.StepLR(_optimiser(), 15)
    vars(scheduler.optimizer).pop("step", None)
    _trainer(path, tensors, "dlframework.common.utils", False, {"backbone_pretrained": True}, lr_scheduler=scheduler)


def dimp(path, tensors, **changes):
    _trainer(path, tensors, "ltr.admin", False, DIMP_ARGUMENTS | changes)
