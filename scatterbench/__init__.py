"""A benchmark suite for imaging through scattering media.

The public API is listed in `__init__.pyi`. Each name loads on first use.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
