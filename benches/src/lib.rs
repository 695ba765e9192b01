//! The benchmarks are in `benches/`. Run them with `cargo bench -p heddle-benches`.
