from tests.storage.fixtures import bucket, megabyte_disk

__all__ = ["bucket", "megabyte_disk"]
