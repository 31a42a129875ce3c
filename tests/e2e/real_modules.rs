//! The relay on modules that others wrote and run in production: those of Nebari (BSD-3-Clause), which `scripts/tools` fetches.
//!
//! Each command runs bare and through tfguard, on the modules as published and with one word misspelt.

use crate::relay::{assert_alike, compare};
use crate::support::*;

const NFS_SERVER: &str = r#"
provider "kubernetes" { host = "http://127.0.0.1:1" }
module "nfs" {
  source     = "./modules/nfs-server"
  name       = "shop"
  namespace  = "default"
  node-group = { key = "pool", value = "general" }
}"#;

const NETWORK: &str = r#"
module "network" {
  source                 = "./modules/network"
  name                   = "shop"
  vpc_cidr_block         = "10.0.0.0/16"
  aws_availability_zones = ["us-east-1a", "us-east-1b"]
}"#;

const REGISTRY: &str = r#"
module "registry" {
  source = "./modules/registry"
  name   = "shop"
}"#;

const FILE_SYSTEM: &str = r#"
module "efs" {
  source              = "./modules/efs"
  name                = "shop"
  efs_subnets         = module.network.subnet_ids
  efs_security_groups = [module.network.security_group_id]
}"#;

fn relayed_releases() -> Vec<Tool> {
    short_or_full(both_or(TERRAFORM), matrix()[1..].to_vec())
}

/// `copy` is a shell line that takes files from `$STAGES`.
fn with_modules(tool: Tool, copy: &str) -> Sandbox {
    let mut sandbox = Sandbox::new(tool);
    sandbox.set("TOOLS", repository().join(".tools").display());
    sandbox.set(
        "STAGES",
        repository().join(".tools/nebari-2025.10.1/_nebari/stages").display(),
    );
    // The modules name no registry, so OpenTofu looks for their providers under its own.
    let mirror = "for provider in $TOOLS/terraform-provider-*/plugins/*/hashicorp/*/*/*; do
          for registry in registry.terraform.io registry.opentofu.org; do
            link=$TOP/plugins/$registry/hashicorp/${provider##*/hashicorp/}
            mkdir -p ${link%/*} && ln -s $provider $link
          done
        done";
    sandbox.run(&format!("{mirror}\n{copy}")).ok();
    sandbox
}

fn init(sandbox: &Sandbox) {
    sandbox.run("$REAL init -plugin-dir=$TOP/plugins").ok();
    sandbox.run("tfguard doctor").says("are in use here");
}

/// Returns what both have printed.
#[track_caller]
fn same(sandbox: &Sandbox, command: &str) -> Ran {
    let [plain, ran] = ["$REAL", "$TF"].map(|binary| sandbox.run(&format!("{binary} {command}")));
    assert_alike(&ran, &plain, &format!("{:?}: {command}", sandbox.tool));
    ran
}

/// Each fault is the right word, what it becomes, and what Terraform then says.
fn misspell(sandbox: &Sandbox, file: &str, faults: &[[&str; 3]], command: &str) {
    let published = sandbox.read(file);
    for [right, wrong, error] in faults {
        sandbox.write(file, &published.replacen(right, wrong, 1));
        same(sandbox, command).exits(1).says(error);
    }
    sandbox.write(file, &published);
}

#[test]
fn a_kubernetes_module_reads_the_same() {
    let faults = [
        [
            "\"kubernetes_deployment\"",
            "\"kubernetes_deploiment\"",
            "Did you mean \"kubernetes_deployment\"",
        ],
        ["access_modes", "acces_modes", "Did you mean \"access_modes\""],
        ["resources {", "resourcez {", "Did you mean \"resources\""],
    ];
    for tool in relayed_releases() {
        let sandbox = with_modules(
            tool,
            "cp -R $STAGES/kubernetes_services/template/modules/kubernetes modules",
        );
        sandbox.write("main.tf", NFS_SERVER);
        init(&sandbox);
        compare(&sandbox).exits(2).says("3 to add");
        misspell(&sandbox, "modules/nfs-server/main.tf", &faults[..1], "plan");
        misspell(
            &sandbox,
            "modules/nfs-server/main.tf",
            short_or_full(&faults[1..2], &faults),
            "validate",
        );
    }
}

fn aws_modules_read_the_same(product: &str) {
    for tool in relayed_releases().into_iter().filter(|tool| tool.name() == product) {
        let mut sandbox = with_modules(tool, "cp -R $STAGES/infrastructure/template/aws/modules .");
        let _moto = Server::aws(&mut sandbox);
        sandbox.write("main.tf", &[NETWORK, REGISTRY].concat());
        init(&sandbox);
        sandbox.run("$TF apply -auto-approve").ok();
        same(&sandbox, "apply -auto-approve").ok().says("0 added, 0 changed");

        // The registry's type is now only in the state, and the file system's only in the configuration.
        sandbox.write(
            "main.tf",
            &[
                &NETWORK
                    .replace("1b", "1c")
                    .replace("10.0.0.0/16\"", "10.0.0.0/16\"\ntags = { team = \"web\" }"),
                FILE_SYSTEM,
            ]
            .concat(),
        );
        init(&sandbox);
        compare(&sandbox).exits(2).says("3 to add").says("1 to destroy");
        for command in [
            "validate",
            "show",
            "show saved",
            "state show module.registry.aws_ecr_repository.main",
        ] {
            same(&sandbox, command).ok();
        }
        let file = "modules/efs/main.tf";
        let kind = [
            "\"aws_efs_mount_target\"",
            "\"aws_efs_mount_targit\"",
            "Did you mean \"aws_efs_mount_target\"",
        ];
        let argument = ["throughput_mode", "througput_mode", "Did you mean \"throughput_mode\""];
        let attribute = ["file_system.main.id", "file_system.main.arm", "Did you mean \"arn\""];
        misspell(&sandbox, file, &[kind, argument], "validate");
        misspell(&sandbox, file, &[attribute], "plan");
    }
}

#[test]
#[ignore = "needs the AWS provider"]
fn aws_modules_read_the_same_with_terraform() {
    aws_modules_read_the_same("terraform");
}

#[test]
#[ignore = "needs the AWS provider"]
fn aws_modules_read_the_same_with_opentofu() {
    aws_modules_read_the_same("tofu");
}

/// Neither provider plans without its cloud.
#[test]
#[ignore = "needs the Google and Azure providers"]
fn the_clusters_on_google_and_azure_validate_the_same() {
    let google = [
        [
            "\"google_client_config\"",
            "\"google_client_confg\"",
            "does not support data source",
        ],
        ["master_auth {", "master_aut {", "Did you mean \"master_auth\""],
    ];
    let azure = [
        [
            "\"azurerm_kubernetes_cluster_node_pool\"",
            "\"azurerm_kubernetes_cluster_nodepool\"",
            "Did you mean",
        ],
        ["dns_prefix", "dns_prefx", "Did you mean \"dns_prefix\""],
    ];
    for tool in relayed_releases() {
        for (cloud, faults) in [("gcp", google), ("azure", azure)] {
            // That file pins other releases of the providers.
            let sandbox = with_modules(
                tool,
                &format!("cp -R $STAGES/infrastructure/template/{cloud}/. . && rm versions.tf"),
            );
            init(&sandbox);
            same(&sandbox, "validate -json").ok();
            misspell(&sandbox, "modules/kubernetes/main.tf", &faults, "validate");
        }
    }
}
