//! The stores are tested in `tests/integration/stores`.
