"""Dividing labelled sequences so that those held out are remote from those trained on.

A *query* is a held-out sequence. `classes` decides which labels are trained on, pooled as `other`
or withheld; `queries` picks sequences that are similar to no other pick; and `protocol` runs the
searches between those steps. A training sequence that is similar to a query is left out.
"""

from foldkin.splitting.protocol import assign_sets
from foldkin.splitting.settings import SETS, SplitSettings

__all__ = ["SETS", "SplitSettings", "assign_sets"]
