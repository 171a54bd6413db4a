"""The C++ benchmarks' workloads in other libraries, and the table that compares them."""
