//! `tfguard check` on each kind of target.

use crate::support::*;

#[test]
fn every_kind_of_target_gives_the_id_that_the_apply_gives() {
    for tool in both_or(TERRAFORM) {
        let sandbox = Sandbox::about_to_destroy(tool);
        let id = sandbox.refused("$TF apply -auto-approve").plan_id();
        sandbox
            .run("$TF plan -out=saved && $TF show -json saved > plan.json")
            .ok();
        for line in [
            "tfguard check",
            "tfguard check saved",
            "tfguard check plan.json",
            "tfguard check - < plan.json",
            "tfguard check - < saved",
            "cd .. && tfguard check work",
            "cd .. && tfguard check work/saved",
        ] {
            let report = sandbox.refused(&line.replace("check", "check --format json")).json();
            assert_eq!(
                (&report["plan_id"], &report["verdict"]),
                (&id.clone().into(), &"refused".into()),
                "{line}"
            );
        }
        sandbox
            .run("tfguard check -- -target=terraform_data.web")
            .ok()
            .says("nothing is lost");
        sandbox
            .run("tfguard check -- -destroy")
            .exits(3)
            .says("you asked for a destroy");
    }
}

#[test]
fn the_binary_is_the_one_that_the_directory_belongs_to() {
    let mut sandbox = Sandbox::new(TOFU);
    sandbox.deploy(&[PROVIDERS, &null("a", "1")].concat());
    sandbox.script("$TOP/bin/terraform", "echo wrong binary >&2; exit 1");
    sandbox.run("tfguard check").ok();
    sandbox
        .run("tfguard check --binary terraform")
        .exits(1)
        .says("wrong binary");
    sandbox.set("TFGUARD_REAL", TOFU.path().display());
    sandbox.run("tfguard check --binary terraform").ok();
}

#[test]
fn what_is_not_a_plan_is_an_error_that_says_what_it_is() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    let cases = [
        ("cat terraform.tfstate", "a state file"),
        ("$TF show -json", "`show -json` of a state"),
        ("$TF plan -json", "log stream of `plan -json`"),
        ("echo '{}'", "no format_version"),
        ("echo '[]'", "not a plan"),
        ("true", "empty"),
        ("$TF plan", "not valid JSON"),
        ("head -c 5000 $FIXTURES/incidents/harmless/plan.json", "truncated"),
        (
            r#"echo '{"format_version":"2.0","planned_values":{}}'"#,
            "newer than tfguard",
        ),
        (
            r#"echo '{"format_version":"1.2","planned_values":{},"errored":true}'"#,
            "ended in an error",
        ),
    ];
    for (source, problem) in cases {
        sandbox
            .run(&format!("{source} | tfguard check --format json -"))
            .exits(1)
            .says(problem)
            .never_says("clear");
    }
    sandbox.run("tfguard check --no-such-flag").exits(1);
    sandbox
        .run("mkdir empty && tfguard check empty")
        .exits(1)
        .says("no Terraform configuration");
}

#[test]
fn an_errored_saved_plan_is_never_clear() {
    for tool in [Tool("terraform-1.5.7"), TERRAFORM, TOFU] {
        let sandbox = Sandbox::new(tool);
        sandbox.write("main.tf", "variable \"ok\" { default = false }\nresource \"terraform_data\" \"a\" {\n lifecycle {\n precondition {\n condition = var.ok\n error_message = \"No.\"\n }\n }\n}");
        sandbox.run("$TF plan -out=saved").exits(1);
        sandbox.run("tfguard check saved").exits(1).says("ended in an error");
    }
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let sandbox = Sandbox::new(TERRAFORM);
    let plan = std::fs::read_to_string(repository().join("tests/fixtures/incidents/volume-rename/plan.json")).unwrap();
    let policy = "[[rule]]\nmatch = [\"aws_ebs_volume.a-*\"]\ntier = \"routine\"\n";
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    let results = encodings.map(|encode| {
        std::fs::write(sandbox.work.join("plan.json"), encode(&plan)).unwrap();
        std::fs::write(sandbox.work.join(".tfguard.toml"), encode(policy)).unwrap();
        sandbox
            .run("tfguard check --format json plan.json")
            .exits(3)
            .says("routine")
    });
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn policy_files_are_read_up_to_the_repository_root_and_not_in_terragrunts_cache() {
    let sandbox = Sandbox::new(TERRAFORM);
    let (routine, inside) = (
        "[[rule]]\nmatch = [\"*\"]\ntier = \"routine\"\n",
        "unit/.terragrunt-cache/x/y",
    );
    let check = format!("cd {inside} && tfguard check $FIXTURES/incidents/keepers/plan.json");
    for ignored in [
        "../.tfguard.toml",
        &format!("{inside}/.tfguard.toml"),
        &format!("{inside}/.git/HEAD"),
    ] {
        sandbox.write(ignored, routine);
    }
    sandbox.run(&check).exits(3);
    sandbox.write(".tfguard.toml", routine);
    sandbox.run(&check).ok();
    sandbox.write(
        "unit/.tfguard.toml",
        "[[rule]]\nmatch = [\"random_id\"]\ntier = \"guarded\"\n",
    );
    sandbox.run(&check).exits(3);
    sandbox
        .run(&format!("export TFGUARD_CONFIG=$PWD/.tfguard.toml; {check}"))
        .ok();
    sandbox
        .run(&format!("export TFGUARD_CONFIG=missing; {check}"))
        .exits(1)
        .says("cannot read the policy");
}

#[test]
fn a_fleet_goes_on_past_a_failure_and_groups_roots_by_cause() {
    let sandbox = Sandbox::new(TERRAFORM);
    for name in ["eu/a", "eu/b", "us", "fine", "broken"] {
        sandbox.write(&format!("{name}/main.tf"), &data("old", "x"));
        sandbox.run(&format!("$REAL -chdir={name} apply -auto-approve")).ok();
    }
    ["eu/a", "eu/b", "us"]
        .iter()
        .for_each(|name| sandbox.write(&format!("{name}/main.tf"), &data("new", "x")));
    sandbox.write("broken/main.tf", "resource {");
    [
        "modules/shared/main.tf",
        "forgotten/main.tf",
        "forgotten/.terraform.lock.hcl",
    ]
    .iter()
    .for_each(|name| sandbox.write(name, ""));
    let table = sandbox
        .run("tfguard check --recursive --jobs 2")
        .exits(1)
        .says("5 roots: 3 refused, 1 clear, 1 failed");
    table
        .says("not initialised: ./forgotten")
        .never_says("modules")
        .says("refused 3 3 0 terraform_data.old was renamed to terraform_data.new in eu/a, eu/b, us");
    let lines = sandbox.run("tfguard check --format json us fine").exits(3).lines();
    assert_eq!(
        lines
            .iter()
            .map(|line| line["verdict"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["refused", "clear"]
    );
}

#[test]
fn sources_give_the_line_and_lead_through_locals() {
    let sandbox = Sandbox::new(TERRAFORM);
    let configuration = "variable \"env\" { default = \"prod\" }\nlocals {\n name = \"db-${var.env}\"\n id = md5(terraform_data.db.id)\n}\n\
        resource \"terraform_data\" \"db\" {\n triggers_replace = local.name\n}\nresource \"terraform_data\" \"app\" {\n triggers_replace = local.id\n}\n";
    sandbox.deploy(configuration);
    sandbox.write(".tfguard.toml", "[[rule]]\nmatch = ['*']\ntier = 'critical'\n");
    let report = sandbox.run("tfguard check -- -var env=Prod").exits(3);
    report
        .says("Only the letter case differs. It is set at main.tf:7, from var.env.")
        .says("depends on terraform_data.db")
        .says("env = \"prod\"");
    sandbox
        .run("tfguard check -- -replace=terraform_data.db")
        .exits(3)
        .says("with -replace")
        .says("depends on terraform_data.db");
}

#[test]
fn a_saved_plan_that_unpacks_past_the_limit_is_refused_before_it_is_unpacked() {
    let sandbox = Sandbox::about_to_destroy(TERRAFORM);
    sandbox.run("$REAL plan -out=plan").ok();
    // The directory of a zip file states each member's size, 24 bytes into its entry.
    let mut bytes = std::fs::read(sandbox.work.join("plan")).unwrap();
    let entry = bytes.windows(4).position(|start| start == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(3_u32 << 29).to_le_bytes());
    std::fs::write(sandbox.work.join("plan"), bytes).unwrap();
    sandbox
        .stopped(1, "ulimit -v 1000000 -t 20; $TF apply plan")
        .says("larger than 1 GiB, which is the limit");
}
