//! The scenarios are compiled in, so a file added to them must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
