//! Which of Terraform and OpenTofu a directory belongs to.

use std::path::Path;

use crate::model::Failure;
use crate::platform::{Context, text};
use crate::terraform::binary::{Binary, stated_real};
use crate::terraform::discover::source_files;
use crate::terraform::terragrunt;

/// Chooses the binary: `TFGUARD_REAL`, else the one asked for, else the one that the directory belongs to, else the one
/// installed.
pub fn binary_for(context: &Context, directory: &Path, asked_for: Option<&str>) -> Result<Binary, Failure> {
    let named = |name: &str| Binary::named(context, name);
    match (stated_real(context), asked_for.or_else(|| owner(directory))) {
        (Some(real), _) => named(&real.file_name().unwrap_or_default().to_string_lossy()),
        (None, Some(name)) => named(name),
        // Terragrunt takes OpenTofu whenever it is there.
        (None, None) if terragrunt::is_copy(directory) => named("tofu").or_else(|_| named("terraform")),
        (None, None) => named("terraform").or_else(|missing| named("tofu").map_err(|_| missing)),
    }
}

fn owner(directory: &Path) -> Option<&'static str> {
    let lock = text::read_file(&directory.join(".terraform.lock.hcl")).unwrap_or_default();
    if source_files(directory).any(|path| path.to_string_lossy().trim_end_matches(".json").ends_with(".tofu"))
        || lock.contains("\"tofu init\"")
    {
        Some("tofu")
    } else if lock.contains("\"terraform init\"") {
        Some("terraform")
    } else {
        [(".opentofu-version", "tofu"), (".terraform-version", "terraform")]
            .into_iter()
            .find(|(file, _)| directory.join(file).exists())
            .map(|(_, name)| name)
    }
}
