"""A regular package, or the `benchmarks` that pyarrow 17 installs would hide this one."""
