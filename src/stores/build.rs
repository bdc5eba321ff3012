//! Rebuilds the crate when a file of the WordPress plugin changes, as `include_dir` does not tell cargo what it embeds.

fn main() {
    println!("cargo::rerun-if-changed=wordpress/plugin");
}
