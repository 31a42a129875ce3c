//! What release `cdee96a` wrote and printed, which users may still hold.

use std::env;
use std::path::{Path, PathBuf};

use crate::tests::support::*;

use crate::backups::{Place, listing};
use crate::platform::{Clock, Context, Store};
use crate::record::Event;
use crate::terraform::Location;

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

#[test]
fn plan_ids_stay_the_same() {
    let ids = read_json(&fixture_path("released-cdee96a/plan-ids.json"));
    assert_eq!(ids.as_object().unwrap().len(), 24);
    for (file, id) in ids.as_object().unwrap() {
        assert_eq!(
            as_json(&judge(&read_json(&fixture_path(file))))["plan_id"],
            *id,
            "{file}"
        );
    }
}

#[test]
fn the_store_opens_whole() {
    let store = Store {
        clock: Clock::default(),
        home: fixture_path("released-cdee96a/store"),
    };
    let (backups, unreadable) = store.backups();
    assert!(unreadable.is_empty(), "{unreadable:?}");
    let occasions: Vec<&str> = backups
        .iter()
        .map(|backup| listing::occasion(backup.occasion))
        .collect();
    assert_eq!(
        occasions,
        [
            "for a plan",
            "before restore",
            "before fix",
            "before apply",
            "before apply",
            "on request"
        ]
    );
    for backup in &backups {
        assert_eq!(store.read_backup(backup).unwrap().stamp.serial, backup.serial);
    }

    let refusal = store.refusals().remove(0);
    assert_eq!(refusal.root.var_files.len(), 1);
    assert_its_grant_opens(&store);
    let events: Vec<Event> = store
        .log_entries(None)
        .unwrap()
        .map(|entry| entry.unwrap().event)
        .collect();
    use Event::*;
    assert_eq!(events, [Backup, Allowed, Warned, Off, Repair, Restore, Refused, Backup]);
}

#[test]
fn a_backup_under_an_early_key_moves_to_the_state_that_has_its_lineage() {
    let released = Store {
        clock: Clock::default(),
        home: fixture_path("released-cdee96a/store"),
    };
    let backup = released.backups().0.remove(0);
    let state = released.read_backup(&backup).unwrap();
    for case in read_json(&fixture_path("released-cdee96a/state-keys.json"))
        .as_array()
        .unwrap()
    {
        let home = tempfile::tempdir().unwrap();
        let (store, mut record) = (
            Store {
                clock: Clock::default(),
                home: home.path().to_owned(),
            },
            backup.root.clone(),
        );
        record.location.key = case["key"].as_str().unwrap().to_owned();
        store.save_backup(&state, record, backup.occasion, None, 1).unwrap();

        let variables = case["variables"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.into(), value.as_str().unwrap().into()));
        let place = Place {
            location: &location(
                &case["backend"],
                case["workspace"].as_str().unwrap(),
                &case["variables"],
            ),
            remote_backend: Some(&serde_json::from_value(case["backend"].clone()).unwrap()),
            context: &Context::read().with_variables(variables.collect()),
            directory: Path::new("/elsewhere"),
        };
        let keys = || {
            store
                .backups()
                .0
                .into_iter()
                .map(|backup| backup.root.location.key)
                .collect::<Vec<_>>()
        };
        assert!(
            store
                .migrate_backups(&place, None)
                .unwrap_err()
                .to_string()
                .contains("Name the backup"),
            "{case}"
        );
        store.migrate_backups(&place, Some("another lineage")).unwrap();
        assert_eq!(keys(), [case["key"].as_str().unwrap()]);
        store.migrate_backups(&place, Some(&backup.lineage)).unwrap();
        assert_eq!(keys(), [&*place.location.key]);
        assert_eq!(store.read_backup(&store.backups().0[0]).unwrap().bytes, state.bytes);
    }
}

fn assert_its_grant_opens(store: &Store) {
    let refusal = store.refusals().remove(0);
    let stored = store.grants(&refusal.root.location).remove(0);
    let grant = stored.grant.unwrap();
    let backup = grant.backup.as_ref().unwrap();
    assert_eq!(
        (stored.plan_id, &grant.given_for),
        (refusal.plan_id, &store.read_backup(backup).unwrap().digest)
    );
    assert!(!grant.has_expired(backup.time));
}

#[test]
fn format_1_opens_whole() {
    let store = Store {
        clock: Clock::default(),
        home: fixture_path("stored-v1"),
    };
    assert_its_grant_opens(&store);
    let location = store.refusals().remove(0).root.location;
    assert_eq!(
        Location::of_file(location.label.as_ref(), "".as_ref(), "default").key,
        location.key
    );
}

#[test]
fn the_stores_of_releases_0_2_and_0_3_open_whole() {
    for release in ["e92840b", "42c6fcc"] {
        let store = Store {
            clock: Clock::default(),
            home: fixture_path(&format!("released-{release}/store")),
        };
        let (backups, unreadable) = store.backups();
        assert_eq!((backups.len(), unreadable.len()), (2, 0), "{release}");
        assert_its_grant_opens(&store);
        let events = store.log_entries(None).unwrap().map(|entry| entry.unwrap().event);
        use Event::*;
        assert_eq!(events.collect::<Vec<_>>(), [Refused, Allowed, Refused, Backup]);

        let location = &backups[0].root.location;
        assert_eq!(store.seen(location).unwrap().holdings().objects, 2, "{release}");
        let approvals = store.approvals(location).unwrap();
        let allowed = store.log_entries(None).unwrap().nth(1).unwrap().unwrap();
        assert!(
            approvals.unfinished.contains_key(&allowed.plan_id.unwrap().to_string()),
            "{release}"
        );
    }
}

#[test]
fn what_release_0_3_stored_under_a_key_with_tags_moves_to_the_key_without() {
    let backend =
        serde_json::json!({"type": "s3", "config": {"bucket": "b", "key": "k", "state_tags": {"team": "web"}}});
    let place = Place {
        location: &location(&backend, "default", &serde_json::json!({})),
        remote_backend: Some(&serde_json::from_value(backend.clone()).unwrap()),
        context: &Context::read().with_variables(Vec::new()),
        directory: Path::new("/elsewhere"),
    };
    let (former_key, home) = (place.released_location().unwrap().key, tempfile::tempdir().unwrap());
    let released = fixture_path("released-42c6fcc/store");
    for file in walkdir::WalkDir::new(&released)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let rekeyed = |text: &str| text.replace("cddae76bda4c874e", &former_key);
        let path = home
            .path()
            .join(rekeyed(file.path().strip_prefix(&released).unwrap().to_str().unwrap()));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, rekeyed(&std::fs::read_to_string(file.path()).unwrap())).unwrap();
    }

    let store = Store {
        clock: Clock::default(),
        home: home.path().to_owned(),
    };
    store.adopt_released_key(&place).unwrap();
    let keys: Vec<_> = store
        .backups()
        .0
        .into_iter()
        .map(|backup| backup.root.location.key)
        .collect();
    assert_eq!(keys, [&*place.location.key; 2]);
    assert_eq!(store.seen(place.location).unwrap().holdings().objects, 2);
    assert_eq!(store.approvals(place.location).unwrap().unfinished.len(), 1);
    assert_eq!(store.grants(place.location).len(), 1);
}
