//! Hugo
