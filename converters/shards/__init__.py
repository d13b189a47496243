"""WebDataset shards."""

from .packing import Packer
from .plan import ShardPlan
