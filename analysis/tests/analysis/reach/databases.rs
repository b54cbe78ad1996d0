use sentinel_domain::{conclusion::CauseKind::*, finding::Proof::*};
use serde_json::json;

use super::*;

fn client(shop: Shop, name: &str, user: &str, password: &str) -> Shop {
    shop.env(name, &[("DB_HOST", "store"), ("DB_USER", user), ("DB_PASSWORD", password)])
}

/// `orders` takes all its settings from a Secret, whose values are not seen.
fn from_secret() -> Shop {
    let data = json!({"MYSQL_HOST": "", "MYSQL_PORT": "", "MYSQL_PASSWORD": ""});
    let sources = json!([{"secretRef": {"name": "login"}}]);
    shop().add("Secret", "login", json!({"data": data})).spec("orders", "containers/0/envFrom", sources)
}

#[test]
fn a_wrong_database_port_or_host_is_told_from_a_wrong_service_address() {
    let with = |name, value| shop().env("orders", &[(name, value)]);
    with("URL", "jdbc:mysql://store:3307/a").shows("orders", DatabasePortMismatch, Indicated);
    with("BACKEND", "store:3307").shows("orders", DatabasePortMismatch, Indicated);
    with("URL", "jdbc:mysql://stor/a").shows("orders", DatabaseHostMismatch, Indicated);
    with("PGHOST", "elsewhere").shows("orders", DatabaseHostMismatch, Indicated);
    with("DB_HOST", "localhost").shows("orders", DatabaseHostMismatch, Hinted);
    with("URL", "jdbc:mysql://store/a").is_well();
    with("URL", "jdbc:mysql://db.example.com:3307/a").is_well();
}

#[test]
fn a_port_whose_host_is_secret_is_held_against_the_namespaces_databases() {
    let fix = from_secret().env("orders", &[("MYSQL_PORT", "13306")]).shows("orders", DatabasePortMismatch, Indicated);
    assert_eq!(fix, "In Deployment orders, set MYSQL_PORT to 3306.");
    from_secret().env("orders", &[("MYSQL_PORT", "3306")]).is_well();
    shop().env("orders", &[("DB_HOST", "db.example.com"), ("DB_PORT", "3307")]).is_well();
}

#[test]
fn a_password_is_held_against_the_servers_for_the_same_user_and_never_told() {
    let server = || {
        shop()
            .env("store", &[("MYSQL_USER", "shop"), ("MYSQL_PASSWORD", "hunter2"), ("MYSQL_ROOT_PASSWORD", "hunter3")])
    };
    let wrong = client(server(), "orders", "shop", "hunter4");
    wrong.shows("orders", DatabaseCredentialsMismatch, Indicated);
    assert!(!format!("{:?}", wrong.faults()).contains("hunter"));
    client(server(), "orders", "shop", "hunter2").is_well();
    client(server(), "orders", "root", "hunter3").is_well();
    client(server(), "orders", "reports", "hunter4").is_well();
    client(server(), "orders", "shopp", "hunter2").shows("orders", DatabaseCredentialsMismatch, Hinted);
}

#[test]
fn a_password_that_differs_from_its_peers_is_a_fault_and_another_users_is_not() {
    let peers = || client(client(shop().app("jobs", 81, 81), "web", "shop", "a"), "jobs", "shop", "a");
    client(peers(), "orders", "shop", "b").shows("orders", DatabaseCredentialsMismatch, Indicated);
    client(peers(), "orders", "other", "b").is_well();
    client(peers().env("jobs", &[]), "orders", "shop", "b").is_well();
}

#[test]
fn a_password_in_the_template_that_hides_a_secrets_is_a_fault() {
    let fix =
        from_secret().env("orders", &[("MYSQL_PASSWORD", "a")]).shows("orders", DatabaseCredentialsMismatch, Indicated);
    assert!(fix.starts_with("Remove MYSQL_PASSWORD"));
    from_secret().env("orders", &[("REPORTS_DB_PASSWORD", "a")]).is_well();
}

#[test]
fn a_database_name_that_nearly_is_the_servers_is_a_hint() {
    let named = |name| {
        shop().env("store", &[("MYSQL_DATABASE", "sales")]).env("orders", &[("DB_HOST", "store"), ("DB_NAME", name)])
    };
    named("sale").shows("orders", DatabaseNameMismatch, Hinted);
    named("reports").is_well();
}

#[test]
fn a_login_that_a_recent_release_changed_is_a_hint() {
    let released = |before: &str, minutes: i32| {
        let revision = |password, minutes| {
            let spec = json!({"containers": [{"env": [{"name": "DB_PASSWORD", "value": password}]}]});
            let owner = json!([{"kind": "Deployment", "name": "orders"}]);
            json!({"metadata": {"ownerReferences": owner, "creationTimestamp": at(minutes)}, "spec": {"template": {"spec": spec}}})
        };
        let shop =
            shop().env("orders", &[("DB_PASSWORD", "new")]).add("ReplicaSet", "orders-1", revision(before, -3000));
        shop.add("ReplicaSet", "orders-2", revision("new", minutes))
    };
    released("old", -6).shows("orders", DatabaseCredentialsMismatch, Hinted);
    released("new", -6).is_well();
    released("old", -600).is_well();
}
