"""The GPU paths that run only when asked for: fp8, compiled blocks and CUDA graphs."""
