from tests.storage.fixtures import bucket, megabyte_disk, minio_endpoint, proxy, real_bucket

__all__ = ["bucket", "megabyte_disk", "minio_endpoint", "proxy", "real_bucket"]
