"""Figures quoted from a publication, which boards show beside ours and never rank."""

from dataclasses import dataclass

from scatterbench.plugin.specs import Spec


@dataclass(frozen=True, kw_only=True)
class QuoteSpec(Spec):
    """One published table."""
