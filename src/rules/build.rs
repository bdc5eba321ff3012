//! Rebuilds the crate when a rule file changes, as `include_dir` does not tell cargo what it embeds.

fn main() {
    println!("cargo::rerun-if-changed=../../rules");
}
