//! What sitemend stores: the state folder, `--output`, and what earlier releases left behind.

mod folder;
mod output;
mod released;
