"""Safe reading and writing of files."""

from .._base.files import atomic_write, locked, private_dir, read_text

__all__ = ["atomic_write", "locked", "private_dir", "read_text"]
