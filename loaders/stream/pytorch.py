from .trainers.pytorch import TorchLoader as TorchLoader
