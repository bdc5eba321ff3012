//! What sitemend stores: the state folder, `--output`, and what earlier releases left behind.

mod first_release;
mod folder;
mod growth;
mod output_file;
