//! Everything that depends on the version of Terraform or OpenTofu.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Release {
    pub is_tofu: bool,
    version: (u32, u32),
}

impl Release {
    /// Reads the release from the output of `version`.
    pub fn from_banner(banner: &str) -> Option<Self> {
        banner.lines().find_map(|line| {
            let (product, version) = line.split_once(" v")?;
            let is_tofu = product == "OpenTofu";
            (is_tofu || product == "Terraform").then_some(Self {
                is_tofu,
                version: major_minor(version)?,
            })
        })
    }

    /// Reads the release from a saved plan, which spares starting the binary. A binary named `terraform` may be
    /// OpenTofu.
    pub fn from_plan(version: &str, has_terraform_fields: Option<bool>, looks_like_tofu: bool) -> Option<Self> {
        let version = major_minor(version)?;
        let is_tofu = match has_terraform_fields {
            Some(is_terraform) if version >= (1, 8) => !is_terraform,
            _ => looks_like_tofu,
        };
        Some(Self { is_tofu, version })
    }

    pub fn product(self) -> &'static str {
        if self.is_tofu { "OpenTofu" } else { "Terraform" }
    }

    /// True if the relay works with this release. Only version 1 promises to keep the providers' protocol.
    pub fn can_be_relayed(self) -> bool {
        self.since((1, 3), (1, 6)) && self.version.0 == 1
    }

    /// True if this release is newer than all those on which the tests compare the relay with the bare binary.
    pub fn is_untried(self) -> bool {
        self.since((1, 16), (1, 12))
    }

    /// True if applying a saved plan takes the variable flags. Earlier releases reject them; later ones can need them.
    pub fn repeats_variables_at_apply(self) -> bool {
        self.since((1, 10), (1, 11))
    }

    /// Whether `show`, `state pull` and `state push` take variable flags.
    pub fn takes_variables_everywhere(self) -> bool {
        self.since((1, 15), (1, 8))
    }

    /// True if Terraform refuses a plan made before the state first appeared. Earlier releases overwrite that state.
    pub fn detects_stale_plans(self) -> bool {
        self.version >= (1, 1)
    }

    /// True before 0.15, when `destroy -force` exists, `apply -destroy` does not, and an empty destroy still asks.
    pub fn has_early_command_line(self) -> bool {
        self.version < (0, 15)
    }

    /// Whether `-chdir DIR`, `--chdir` and display flags are accepted on either side of the subcommand.
    pub fn has_global_flags(self) -> bool {
        self.is_tofu && self.version >= (1, 13)
    }

    /// Whether a saved plan lists what the refresh found changed.
    pub fn saves_drift(self) -> bool {
        self.version >= (1, 1)
    }

    /// Whether `skip_metadata_api_check = false` in an s3 backend reaches the providers, as `true` always does.
    pub fn passes_on_either_metadata_setting(self) -> bool {
        self.version >= (1, 6)
    }

    pub fn has_actions(self) -> bool {
        !self.is_tofu && self.version >= (1, 14)
    }

    pub fn has_moved_blocks(self) -> bool {
        self.version >= (1, 1)
    }

    /// Whether a `moved` block in the root may move something inside any module.
    pub fn moves_across_modules(self) -> bool {
        self.version >= (1, 3)
    }

    pub fn moves_across_types(self) -> bool {
        self.since((1, 8), (1, 10))
    }

    /// Whether this release has `import` blocks, and `removed` blocks that say not to destroy.
    pub fn forgets_and_imports_by_block(self) -> bool {
        self.since((1, 7), (1, 10))
    }

    fn since(self, terraform: (u32, u32), tofu: (u32, u32)) -> bool {
        self.version >= if self.is_tofu { tofu } else { terraform }
    }
}

fn major_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
