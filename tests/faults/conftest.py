from tests.storage.fixtures import minio_endpoint

__all__ = ["minio_endpoint"]
