use sentinel_analysis::repository::changed_file;
use sentinel_domain::{Name, finding::StackFrame};

#[test]
fn a_frame_names_a_changed_file_only_by_whole_folders_and_without_doubt() {
    let files = ["main.go", "cart/main.go", "cart/add.go", "list/add.go", "src/com/acme/Cart.java"].map(Name::new);
    for (path, file) in [
        ("/app/cart/main.go", Some("cart/main.go")),
        ("Cart.java", Some("src/com/acme/Cart.java")),
        ("add.go", None),
        ("/app/minicart/add.go", None),
    ] {
        assert_eq!(changed_file(&StackFrame { path: path.into(), line: 1 }, &files).map(Name::as_str), file, "{path}");
    }
}
