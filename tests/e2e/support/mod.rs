mod servers;
mod terminal;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
pub use servers::Server;
pub use terminal::Terminal;

pub use crate::short_run::{is_full_run, short_or_full};

pub const TFGUARD: &str = env!("CARGO_BIN_EXE_tfguard");

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tool(pub &'static str);

pub const TERRAFORM: Tool = Tool("terraform-1.15.5");
pub const TOFU: Tool = Tool("opentofu-1.11.5");
pub const OLDEST: Tool = Tool("terraform-0.13.7");
pub const BOTH: [Tool; 2] = [TERRAFORM, TOFU];
const RELEASES: [Tool; 7] = [
    OLDEST,
    Tool("terraform-1.3.9"),
    Tool("terraform-1.5.7"),
    Tool("terraform-1.10.3"),
    TERRAFORM,
    Tool("opentofu-1.9.1"),
    TOFU,
];

/// For a test that takes the same path through tfguard on both products. The short run uses only the one named.
pub fn both_or(short: Tool) -> Vec<Tool> {
    short_or_full(vec![short], BOTH.to_vec())
}

/// For a test of tfguard's own work, on any release. Nearly all its time goes into starting Terraform, and this release
/// takes half as long as the newest.
pub fn any_release() -> Tool {
    match TERRAFORM.stand_in() {
        Some(_) => TERRAFORM,
        None => short_or_full(Tool("terraform-1.5.7"), TERRAFORM),
    }
}

/// Every pinned release, or the oldest and the newest of each product.
pub fn matrix() -> Vec<Tool> {
    short_or_full(vec![OLDEST, TERRAFORM, TOFU], RELEASES.to_vec())
}

/// Every pinned release, or the oldest and one of the newest.
pub fn old_and_new() -> Vec<Tool> {
    short_or_full(vec![OLDEST, TERRAFORM], matrix())
}

pub const PROVIDERS: &str = r#"
terraform {
  required_providers {
    null = { source = "registry.terraform.io/hashicorp/null" }
  }
}
"#;

static SHIMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed");
    // A runner may start each test in a process of its own.
    let lock = fs::File::create(home.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let path = format!("{}:{}", TERRAFORM.bin().display(), TOFU.bin().display());
    let installed = Command::new(TFGUARD)
        .arg("install")
        .env_clear()
        .env("TFGUARD_HOME", &home)
        .env("PATH", path)
        .output()
        .unwrap();
    assert!(installed.status.success(), "{installed:?}");
    home.join("bin")
});

impl Tool {
    pub fn name(self) -> &'static str {
        if self.0.starts_with("opentofu") {
            "tofu"
        } else {
            "terraform"
        }
    }

    /// The type that is quickest to plan. Starting a provider doubles the time of a command.
    pub fn quick_type(self) -> &'static str {
        if RELEASES[..2].contains(&self) {
            "null_resource"
        } else {
            "terraform_data"
        }
    }

    /// An object of that type.
    pub fn object(self, name: &str, trigger: &str) -> String {
        if RELEASES[..2].contains(&self) {
            null(name, trigger)
        } else {
            data(name, trigger)
        }
    }

    /// Another folder of `.tools` can take the place of each product's newest pinned release.
    #[allow(clippy::disallowed_methods, reason = "the tests have an environment of their own")]
    fn stand_in(self) -> Option<String> {
        let variable = if self == TOFU {
            "TEST_OPENTOFU"
        } else {
            "TEST_TERRAFORM"
        };
        std::env::var(variable).ok().filter(|_| BOTH.contains(&self))
    }

    pub fn bin(self) -> PathBuf {
        let bin = repository()
            .join(".tools")
            .join(self.stand_in().unwrap_or(self.0.to_owned()))
            .join("bin");
        assert!(bin.is_dir(), "{} is missing: run scripts/tools test", self.0);
        bin
    }

    pub fn path(self) -> PathBuf {
        self.bin().join(self.name())
    }
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A home and a working directory of its own. In its shell lines, `$TF` is the shim and `$REAL` the real binary.
pub struct Sandbox {
    _directory: tempfile::TempDir,
    pub top: PathBuf,
    pub work: PathBuf,
    pub tool: Tool,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ran {
    /// The shell line that was run.
    line: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl PartialEq for Ran {
    fn eq(&self, other: &Self) -> bool {
        (self.code, &self.stdout, &self.stderr) == (other.code, &other.stdout, &other.stderr)
    }
}

impl Sandbox {
    pub fn new(tool: Tool) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        for name in ["work/.git", "home", "tmp", "bin"] {
            fs::create_dir_all(top.join(name)).unwrap();
        }
        let text = |path: PathBuf| path.display().to_string();
        let env = [
            (
                "PATH",
                format!(
                    "{}:{}:{}:{}:/usr/bin:/bin",
                    SHIMS.display(),
                    top.join("bin").display(),
                    tool.bin().display(),
                    // The tests' lines are written for GNU's tools, which `scripts/tools` puts here on a Mac.
                    repository().join(".tools/gnu-1/bin").display()
                ),
            ),
            ("HOME", text(top.join("home"))),
            ("TMPDIR", text(top.join("tmp"))),
            ("TFGUARD_HOME", text(top.join("store"))),
            ("TF_CLI_CONFIG_FILE", text(repository().join(".tools/terraformrc"))),
            ("CHECKPOINT_DISABLE", "1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            // Collecting garbage and waking idle threads take much of a short Terraform run.
            ("GOGC", "800".into()),
            ("GOMAXPROCS", "1".into()),
            // So does making a certificate for each start of a provider.
            ("TF_DISABLE_PLUGIN_TLS", "1".into()),
            ("TERM", "xterm".into()),
            ("TF", tool.name().into()),
            ("REAL", text(tool.path())),
            ("SHIMS", text(SHIMS.clone())),
            ("TOP", text(top.clone())),
            ("FIXTURES", text(repository().join("tests/fixtures"))),
        ];
        Self {
            _directory: directory,
            work: top.join("work"),
            top,
            tool,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
        }
    }

    /// Two objects are applied, and the configuration then drops `terraform_data.db`.
    pub fn about_to_destroy(tool: Tool) -> Self {
        let sandbox = Self::new(tool);
        sandbox.deploy(&[data("db", "orders"), data("web", "site")].concat());
        sandbox.write("main.tf", &data("web", "site"));
        sandbox
    }

    /// For a test of every release: it is initialised, and has the provider of `Tool::object` if that takes one.
    pub fn for_objects(tool: Tool) -> Self {
        let sandbox = Self::new(tool);
        if tool.quick_type() == "null_resource" {
            sandbox.write("providers.tf", PROVIDERS);
            sandbox.run("$REAL init").ok();
        }
        sandbox
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.to_owned(), value.to_string());
    }

    /// After the shims and the real binary.
    pub fn add_to_path(&mut self, tools: &[Tool]) {
        for tool in tools {
            let path = self.env["PATH"].replace(":/usr/bin:", &format!(":{}:/usr/bin:", tool.bin().display()));
            self.set("PATH", path);
        }
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.work.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Written by another process: a file that one of our threads still has open cannot be executed.
    pub fn script(&self, name: &str, body: &str) {
        let line = format!("mkdir -p \"$(dirname {name})\" && cat > {name} && chmod +x {name}");
        let mut writer = self.command(&line).stdin(Stdio::piped()).spawn().unwrap();
        write!(writer.stdin.take().unwrap(), "#!/bin/bash\n{body}\n").unwrap();
        assert!(writer.wait().unwrap().success());
    }

    /// Puts a script between the shim and the real binary; it ends by running the real one.
    pub fn intercept(&self, body: &str) {
        self.script(
            &format!("$TOP/bin/{}", self.tool.name()),
            &format!("{body}\nexec \"$REAL\" \"$@\""),
        );
    }

    pub fn deploy(&self, configuration: &str) {
        self.write("main.tf", configuration);
        let needs_init = ["terraform {", "module "]
            .iter()
            .any(|block| configuration.contains(block))
            || self.work.join("backend.tf").exists();
        self.run(if needs_init {
            "$REAL init && $REAL apply -auto-approve"
        } else {
            "$REAL apply -auto-approve"
        })
        .ok();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("bash");
        command
            .args(["--norc", "-c", line])
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.work)
            .stdin(Stdio::null());
        command
    }

    #[must_use = "check at least the exit code"]
    pub fn run(&self, line: &str) -> Ran {
        Ran {
            line: line.to_owned(),
            ..self.command(line).output().unwrap().into()
        }
    }

    pub fn terminal(&self, line: &str) -> Terminal {
        Terminal::start(self, line)
    }

    /// Each managed object's id, by address. It shares no code with the product, whose results it checks.
    pub fn ids(&self) -> BTreeMap<String, String> {
        let is_plain = !self.work.join(".terraform/terraform.tfstate").exists()
            && !self.work.join(".terraform/environment").exists();
        let text = if is_plain {
            fs::read_to_string(self.work.join("terraform.tfstate")).unwrap_or_default()
        } else {
            self.run("$REAL state pull").ok().stdout
        };
        let state: Value = if text.trim().is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&text).unwrap()
        };
        let mut ids = BTreeMap::new();
        for resource in state["resources"].as_array().into_iter().flatten() {
            if resource["mode"] != "managed" {
                continue;
            }
            let parts: Vec<&str> = ["module", "type", "name"]
                .iter()
                .filter_map(|part| resource[part].as_str())
                .collect();
            for instance in resource["instances"].as_array().unwrap() {
                let key = instance
                    .get("index_key")
                    .map(|key| format!("[{key}]"))
                    .unwrap_or_default();
                ids.insert(
                    parts.join(".") + &key,
                    instance["attributes"]["id"].as_str().unwrap().to_owned(),
                );
            }
        }
        ids
    }

    pub fn id_set(&self) -> BTreeSet<String> {
        self.ids().into_values().collect()
    }

    /// What the real binary plans to destroy.
    pub fn doomed(&self, arguments: &str) -> Vec<String> {
        let plan = self
            .run(&format!(
                "$REAL plan -out=$TOP/doomed {arguments} >/dev/null && $REAL show -json $TOP/doomed"
            ))
            .ok()
            .json();
        let changes = plan["resource_changes"].as_array().into_iter().flatten();
        let deleted = changes.filter(|change| {
            change["change"]["actions"]
                .as_array()
                .unwrap()
                .contains(&"delete".into())
        });
        deleted
            .map(|change| change["address"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Runs a line that must end with `code`, and leave the local state byte for byte as it was.
    #[track_caller]
    pub fn stopped(&self, code: i32, line: &str) -> Ran {
        let before = self.read("terraform.tfstate");
        let ran = self.run(line).exits(code);
        assert_eq!(before, self.read("terraform.tfstate"), "{line}");
        ran
    }

    #[track_caller]
    pub fn refused(&self, line: &str) -> Ran {
        self.stopped(3, line)
    }

    pub fn log(&self) -> Vec<Value> {
        self.run("tfguard log --json").ok().lines()
    }

    /// What is in the scratch directory besides its lock, hidden names included.
    pub fn scratch_leftovers(&self) -> String {
        self.run("ls -A $TFGUARD_HOME/scratch 2>/dev/null")
            .stdout
            .replace("lock\n", "")
    }

    pub fn backup_files(&self) -> Vec<String> {
        self.run("find $TFGUARD_HOME/backups -name '*.tfstate' | sort")
            .stdout
            .lines()
            .map(String::from)
            .collect()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            line: String::new(),
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// On either stream, however the lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.unwrapped().contains(text),
            "no {text:?} in\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.unwrapped().contains(text),
            "{text:?} in\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Returns the suggested command that contains `text`. A line of variables alone is put before the line that was run.
    #[track_caller]
    pub fn suggestion(&self, text: &str) -> String {
        let line = self.line_with(text);
        if line.split(' ').all(|word| word.contains('=')) {
            // A variable that the line sets itself would win over an exported one.
            let own = self.line.split(' ').filter(|word| {
                !(word.starts_with("TFGUARD_ALLOW=") || word.starts_with("TFGUARD_SKIP=") && line.contains("SKIP="))
            });
            let own = own.collect::<Vec<_>>().join(" ");
            if own.contains(['&', ';', '|']) {
                format!("(export {line}; {own})")
            } else {
                format!("{line} {own}")
            }
        } else {
            line.to_owned()
        }
    }

    #[track_caller]
    pub fn line_with(&self, text: &str) -> &str {
        let line = self
            .stderr
            .lines()
            .chain(self.stdout.lines())
            .find(|line| line.contains(text));
        line.unwrap_or_else(|| panic!("no {text:?} in {}{}", self.stdout, self.stderr))
            .trim()
    }

    /// Returns a shell line that runs the command of `tfguard explain` that contains `text`.
    #[track_caller]
    pub fn explained(&self, text: &str) -> String {
        let id = self
            .stderr
            .split("ALLOW=plan:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next());
        format!(
            "eval \"$(tfguard explain {} | grep -e '{text}' | tail -1 | grep . || echo false)\"",
            id.unwrap_or_default()
        )
    }

    #[track_caller]
    pub fn plan_id(&self) -> String {
        self.line_with("ALLOW=plan:").split("=plan:").nth(1).unwrap()[..12].to_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }

    fn unwrapped(&self) -> String {
        console::strip_ansi_codes(&format!("{} {}", self.stdout, self.stderr))
            .split_whitespace()
            .filter(|word| *word != "│")
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// An object that is replaced when `trigger` changes, and needs no provider.
pub fn data(name: &str, trigger: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  triggers_replace = \"{trigger}\"\n}}\n")
}

/// The same for releases that have no `terraform_data`; it needs `PROVIDERS`.
pub fn null(name: &str, trigger: &str) -> String {
    format!("resource \"null_resource\" \"{name}\" {{\n  triggers = {{ value = \"{trigger}\" }}\n}}\n")
}

#[track_caller]
pub fn wait_for(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}
