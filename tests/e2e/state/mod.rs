//! What sitemend stores: the state folder, `--output`, and what earlier releases left behind.

mod first_release;
mod folder;
mod output_file;
