//! Public reports of lost work, on the servers that they happened on. Those that are slow to start are for `--full`.

use crate::support::*;

const APPLY: &str = "$TF apply -auto-approve";

fn deploy(sandbox: &Sandbox, configuration: &str) {
    sandbox.write("main.tf", configuration);
    sandbox.run("$REAL init && $REAL apply -auto-approve").ok();
}

/// Puts the line that a refusal gives at the place of `# here`.
fn paste(sandbox: &Sandbox, refusal: &Ran, start: &str) {
    let explained = sandbox.run(&format!("tfguard explain {}", refusal.plan_id())).ok();
    sandbox.write(
        "main.tf",
        &sandbox.read("main.tf").replace("# here", explained.line_with(start)),
    );
}

#[test]
fn a_role_keeps_the_membership_that_another_resource_grants() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::postgresql(&mut sandbox);
    deploy(
        &sandbox,
        r#"
        resource "postgresql_role" "readers" { name = "readers" }
        resource "postgresql_role" "app" {
          name = "app"
          # here
        }
        resource "postgresql_grant_role" "reads" {
          role       = postgresql_role.app.name
          grant_role = postgresql_role.readers.name
        }
        resource "postgresql_database" "orders" {
          name  = "orders"
          owner = postgresql_role.readers.name
        }"#,
    );
    let refusal = sandbox.refused(APPLY).says("postgresql_grant_role.reads declares it");
    sandbox
        .refused("$TF destroy -auto-approve -target=postgresql_role.readers")
        .says("only goes because it depends on postgresql_role.readers");

    sandbox.run(&refusal.suggestion("TFGUARD_ALLOW=")).ok();
    let diff = sandbox.run("tfguard diff").ok();
    let live = sandbox.run(&diff.suggestion("-raw live")).ok().json();
    assert_eq!(live["postgresql_role.app"]["roles"][0], "readers");

    paste(&sandbox, &refusal, "lifecycle {");
    sandbox
        .run(&format!("{APPLY} && {APPLY}"))
        .ok()
        .says("0 added, 0 changed")
        .never_says("tfguard");
}

#[test]
#[ignore = "needs Kubernetes"]
fn what_others_keep_in_a_cluster_stays() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::kubernetes(&mut sandbox);
    sandbox
        .run(r#"$KUBE configmaps -H 'Content-Type: application/json' -d '{"metadata": {"name": "dns"}}'"#)
        .ok();
    let objects = r#"
        resource "kubernetes_secret_v1" "login" {
          metadata { name = "login" }
          data = { client = "ours" }
          # here
        }
        resource "kubernetes_config_map_v1_data" "dns" {
          metadata { name = "dns" }
          data = { forwarder = "10.9.0.2" }
        }
    "#;
    deploy(&sandbox, objects);
    sandbox.run(r#"$KUBE secrets/login -X PATCH -H 'Content-Type: application/merge-patch+json' -d '{"stringData": {"issued": "theirs"}}'"#).ok();
    let refusal = sandbox.refused(APPLY).says("outside Terraform").never_says("issued");
    paste(&sandbox, &refusal, "lifecycle {");

    let labels = "resource \"kubernetes_labels\" \"dns\" {\n api_version = \"v1\"\n kind = \"ConfigMap\"\n metadata { name = \"dns\" }\n labels = { team = \"a\" }\n # here\n}\n";
    sandbox.write("main.tf", &(sandbox.read("main.tf") + labels));
    let refusal = sandbox.refused(APPLY).says("field manager");
    paste(&sandbox, &refusal, "field_manager = ");
    sandbox
        .run(&format!("{APPLY} && $KUBE secrets/login && $KUBE configmaps/dns"))
        .ok()
        .says("\"issued\"")
        .says("10.9.0.2");
}

#[test]
#[ignore = "needs Kubernetes"]
fn a_helm_upgrade_that_prunes_a_claim_is_refused_unless_helm_keeps_it() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::kubernetes(&mut sandbox);
    sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: wiki\nversion: 1.0.0\n");
    sandbox.write(
        "chart/templates/all.yaml",
        r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: wiki}
{{- if ne .Values.claim "none" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: pages, annotations: { {{- if eq .Values.claim "kept" }}helm.sh/resource-policy: keep{{ end -}} }}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
{{- end }}
"#,
    );
    deploy(
        &sandbox,
        r#"
        variable "claim" { default = "plain" }
        provider "helm" { alias = "other" }
        resource "helm_release" "wiki" {
          provider = helm.other
          name     = "wiki"
          chart    = "./chart"
          wait     = false
          set      = [{ name = "claim", value = var.claim }]
        }"#,
    );
    sandbox
        .refused(&format!("{APPLY} -var claim=none"))
        .says("PersistentVolumeClaim pages")
        .says("CRITICAL");
    sandbox.refused("$TF plan -var claim=none -out=plan && $TF apply plan");
    sandbox.write(".tfguard.toml", "[backup]\nautomatic = false\n");
    sandbox
        .refused(&format!("{APPLY} -var claim=kept"))
        .says("automatic = false");
    sandbox
        .run("rm .tfguard.toml && mkdir -p sub/templates chart/charts")
        .ok();
    sandbox.write("sub/Chart.yaml", "apiVersion: v2\nname: sub\nversion: 1.0.0\n");
    sandbox.write(
        "sub/templates/claim.yaml",
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}\n",
    );
    sandbox
        .refused(&format!(
            "tar czf chart/charts/sub-1.0.0.tgz sub && {APPLY} -var claim=kept"
        ))
        .says("is a hook");
    sandbox.run("rm -r chart/charts").ok();
    sandbox
        .run(&format!("{APPLY} -var claim=kept && {APPLY} -var claim=none"))
        .ok()
        .never_says("tfguard");
    sandbox
        .run("$KUBE persistentvolumeclaims/pages")
        .ok()
        .never_says("deletionTimestamp");
}

#[test]
#[ignore = "needs the AWS provider"]
fn routes_records_and_actions_on_aws() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::aws(&mut sandbox);
    deploy(
        &sandbox,
        r#"
        variable "release" { default = 1 }
        resource "aws_vpc" "app" { cidr_block = "10.1.0.0/16" }
        resource "aws_internet_gateway" "app" { vpc_id = aws_vpc.app.id }
        resource "aws_route_table" "app" {
          vpc_id = aws_vpc.app.id
          route {
            cidr_block = "0.0.0.0/0"
            gateway_id = aws_internet_gateway.app.id
          }
          # here
        }
        resource "aws_route" "data" {
          route_table_id         = aws_route_table.app.id
          destination_cidr_block = "10.2.0.0/16"
          gateway_id             = aws_internet_gateway.app.id
        }
        resource "aws_route53_zone" "main" { name = "shop.example" }
        resource "terraform_data" "release" { input = var.release }
        resource "aws_route53_record" "www" {
          zone_id         = aws_route53_zone.main.zone_id
          name            = "www.shop.example"
          type            = "A"
          ttl             = 60
          records         = ["192.0.2.10"]
          allow_overwrite = true
          lifecycle {
            create_before_destroy = true
            replace_triggered_by  = [terraform_data.release]
          }
        }
        action "aws_ec2_stop_instance" "web" {
          config { instance_id = "i-0123456789abcdef0" }
        }"#,
    );
    let refusal = sandbox.refused(APPLY).says("aws_route.data declares it");
    paste(&sandbox, &refusal, "lifecycle {");
    sandbox
        .refused(&format!("{APPLY} -var release=2"))
        .says("takes the replacement too")
        .never_says("declares it");

    sandbox.write(
        ".tfguard.toml",
        "[[rule]]\nmatch = ['aws_ec2_stop_instance']\nactions = ['stop']\ntier = 'guarded'\n",
    );
    sandbox
        .refused(&format!("{APPLY} -invoke=action.aws_ec2_stop_instance.web"))
        .says("the instance stops");

    let default_group = |vpc: &str| {
        format!(
            "resource \"aws_default_security_group\" \"it\" {{ vpc_id = aws_vpc.{vpc}.id }}\nresource \"aws_vpc\" \"new\" {{ cidr_block = \"10.3.0.0/16\" }}\n"
        )
    };
    sandbox.write("more.tf", &default_group("app"));
    sandbox.refused(APPLY).says("default security group");
    sandbox.write("more.tf", &default_group("new"));
    sandbox.run(APPLY).ok().never_says("tfguard");
}

const DATA: &str = r#"
variable "region" {}
provider "aws" {
  alias                   = "data"
  region                  = var.region
  skip_metadata_api_check = true
}
"#;

fn data_stores(volume: &str, database: &str, table: &str) -> String {
    format!(
        r#"{DATA}
        resource "aws_ebs_volume" "etcd" {{
          provider          = aws.data
          availability_zone = "${{var.region}}a"
          {volume}
        }}
        resource "aws_db_instance" "orders" {{
          identifier          = "orders"
          instance_class      = "db.t3.micro"
          skip_final_snapshot = true
          {database}
        }}
        resource "aws_dynamodb_table" "carts" {{
          name = "carts"
          {table}
        }}"#
    )
}

#[test]
#[ignore = "needs the AWS provider"]
fn data_is_saved_destroyed_and_built_again_from_its_snapshots() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::aws(&mut sandbox);
    sandbox.set("TF_VAR_region", "eu-west-1");
    let database = "engine = \"postgres\"\nallocated_storage = 30\nusername = \"app\"\npassword = \"made-up-one\"";
    let table = "hash_key = \"id\"\nbilling_mode = \"PAY_PER_REQUEST\"\nattribute {\nname = \"id\"\ntype = \"S\"\n}";
    deploy(&sandbox, &data_stores("size = 20", database, table));
    sandbox.write("main.tf", DATA);
    let refusal = sandbox.refused(APPLY);
    sandbox
        .stopped(0, &refusal.explained(" --data"))
        .says("aws_ebs_volume.etcd is saved as snap-");
    sandbox.run(APPLY).ok().never_says("stays lost");
    assert!(sandbox.ids().is_empty());

    let diff = sandbox.run("tfguard diff").ok();
    let lines = ["snapshot_id =", "snapshot_identifier =", "restore_backup_arn ="].map(|start| diff.suggestion(start));
    sandbox.run("tfguard backups").ok().says(&lines[0]);
    assert!(lines[2].contains("table/carts/backup/"), "{}", diff.stdout);
    sandbox.write("main.tf", &data_stores(&lines[0], &lines[1], &lines[2]));
    sandbox.run(APPLY).ok();
    let state = sandbox.read("terraform.tfstate");
    assert!(state.contains("\"size\": 20") && state.contains("\"allocated_storage\": 30"));
}

#[test]
#[ignore = "needs the AWS provider"]
fn the_other_recipes_that_moto_can_run_take_their_snapshots_and_a_failure_applies_nothing() {
    let mut sandbox = Sandbox::new(TERRAFORM);
    let _server = Server::aws(&mut sandbox);
    deploy(
        &sandbox,
        r#"
        resource "aws_instance" "web" {
          ami           = "ami-12c6146b"
          instance_type = "t3.micro"
        }
        resource "aws_rds_cluster" "shop" {
          cluster_identifier  = "shop"
          engine              = "aurora-postgresql"
          master_username     = "app"
          master_password     = "made-up-one"
          skip_final_snapshot = true
        }"#,
    );
    sandbox.write("main.tf", "");
    sandbox.write(".tfguard.toml", "[[rule]]\nmatch = ['*']\nsnapshot = true\n");
    sandbox.intercept(r#"case " $* " in *" apply "*) [ -n "$TF_DATA_DIR" ] && exit 1;; esac"#);
    sandbox
        .stopped(1, &format!("TFGUARD_ALLOW=tier:critical {APPLY}"))
        .says("nothing was applied");
    sandbox.run("rm $TOP/bin/terraform .tfguard.toml").ok();
    sandbox
        .terminal(APPLY)
        .answer("save")
        .answer("destroy 2 including aws_rds_cluster.shop")
        .expect("aws_instance.web is saved as ami-")
        .expect("aws_rds_cluster.shop is saved as tfguard-")
        .exits(0);
    assert!(sandbox.ids().is_empty());
}
