fn main() {
    // Cargo notices an edit to an embedded file by itself, but not a new file.
    println!("cargo::rerun-if-changed=assets");
}
