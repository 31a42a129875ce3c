//! Real Terraform in the stand-in's place, on `terraform_data` and a local backend.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::terraform::{FlagName, Role, SavedPlan, Workdir};

#[derive(Clone)]
pub struct RealTerraform(PathBuf);

impl RealTerraform {
    pub fn find() -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools/terraform-1.15.5/bin/terraform");
        assert!(path.exists(), "Terraform is missing: run scripts/tools test");
        Self(path)
    }

    pub fn run_in(&self, directory: &Path, data: &Path, words: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        let mut command = Command::new(&self.0);
        command
            .args(words)
            .current_dir(directory)
            .env("TF_DATA_DIR", data)
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_INPUT", "0");
        let output = command.output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub fn run(&self, root: &Workdir, words: &[OsString]) -> Result<Vec<u8>> {
        self.run_in(&root.directory, &root.data_directory, words)
    }

    pub fn plan(&self, root: &Workdir) -> Result<Vec<u8>> {
        let file = tempfile::NamedTempFile::new()?;
        let flags = root
            .flags
            .only(|flag| !matches!(flag.role, Role::Apply | Role::Approval) && flag.name != FlagName::Out)
            .all_words();
        self.run(
            root,
            &[vec!["plan".into(), "-out".into(), file.path().into()], flags].concat(),
        )?;
        Ok(std::fs::read(file.path())?)
    }

    pub fn with_the_plan(&self, root: &Workdir, words: &[&str], saved: &SavedPlan) -> Result<Vec<u8>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(file.path(), &saved.bytes)?;
        self.run(
            root,
            &words
                .iter()
                .map(OsString::from)
                .chain([file.path().into()])
                .collect_vec(),
        )
    }
}
