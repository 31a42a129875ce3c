//! One process of a real provider, started as Terraform would start it.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::platform::{STACK_SIZE, Watchdog, spawning};
use crate::terraform::relay::launcher::ProviderEnvironment;
use crate::terraform::relay::package::Package;
use crate::terraform::relay::provider_schema::{self, Schemas};
use crate::terraform::relay::{crash, grpc};

/// The plugin handshake's cookie is no secret: it only keeps people from starting a provider by hand.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
/// Terraform waits just as long for a provider to start, and to shut down.
const LONGEST_START: Duration = Duration::from_secs(60);
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(2);

/// Everything needed to start a provider process. The package has already been verified.
pub struct ProviderRecipe {
    pub package: Package,
    pub environment: Arc<ProviderEnvironment>,
    pub directory: PathBuf,
    pub sockets: PathBuf,
}

pub struct ProviderProcess {
    pub peer: grpc::Peer,
    protocol: u32,
    child: Child,
    trace: JoinHandle<Option<String>>,
    _watchdog: Option<Watchdog>,
}

pub fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread()
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()?)
}

pub fn schema_call(protocol: u32) -> String {
    format!(
        "/tfplugin{protocol}.Provider/{}",
        if protocol == 5 {
            "GetSchema"
        } else {
            "GetProviderSchema"
        }
    )
}

pub fn identities_call(protocol: u32) -> String {
    format!("/tfplugin{protocol}.Provider/GetResourceIdentitySchemas")
}

pub fn ask_for_schemas(recipe: &ProviderRecipe) -> Result<Schemas> {
    let asked = runtime()?.block_on(async {
        let process = ProviderProcess::start(recipe).await?;
        let schemas = process.schemas().await;
        process.shut_down().await;
        schemas
    });
    asked.with_context(|| format!("{} did not give its schema", recipe.package.locked.name()))
}

impl ProviderProcess {
    pub async fn start(recipe: &ProviderRecipe) -> Result<Self> {
        recipe.package.ensure_unchanged()?;
        let mut watchdog = Watchdog::start_for_a_provider();
        let mut command = Command::new(&recipe.package.program);
        command
            .current_dir(&recipe.directory)
            .env_clear()
            .envs(recipe.environment.iter())
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
            .env("PLUGIN_UNIX_SOCKET_DIR", &recipe.sockets)
            // This variable is set if we ourselves run below a provider. It would make the new provider ask for TLS.
            .env_remove("PLUGIN_CLIENT_CERT")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = spawning::alone(|| command.spawn())?;
        if let (Some(watchdog), Some(pid)) = (&mut watchdog, child.id()) {
            watchdog.watch(pid);
        }
        let (stdout, stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .context("it has no output")?;
        let program = recipe
            .package
            .program
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let trace = tokio::spawn(async move { crash::trace_in(BufReader::new(stderr), &program).await });

        let (mut stdout, mut greeting) = (BufReader::new(stdout), String::new());
        timeout(LONGEST_START, stdout.read_line(&mut greeting)).await??;
        let [_, protocol @ ("5" | "6"), "unix", socket, "grpc", ..] =
            greeting.trim().split('|').collect::<Vec<_>>()[..]
        else {
            bail!("it speaks a protocol that is not known");
        };
        let stream = UnixStream::connect(socket).await?;
        // Remove the socket file so that nobody else connects. Older providers create it in the shared temporary
        // directory.
        fs_err::remove_file(socket).ok();
        let mut settings = h2::client::Builder::new();
        settings
            .initial_window_size(grpc::WINDOW)
            .initial_connection_window_size(grpc::WINDOW);
        let (peer, connection) = settings.handshake(stream).await?;
        tokio::spawn(connection);
        // Whatever the provider prints from here on has to be read, or it would block.
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        tokio::spawn(grpc::call(peer.clone(), "/plugin.GRPCStdio/StreamStdio".into()));
        Ok(Self {
            peer,
            protocol: protocol.parse()?,
            child,
            trace,
            _watchdog: watchdog,
        })
    }

    /// Ends the process, and returns its stack trace if it had crashed.
    pub async fn shut_down(mut self) -> Option<String> {
        let has_ended = self.child.try_wait().is_ok_and(|status| status.is_some());
        tokio::spawn(grpc::call(self.peer.clone(), "/plugin.GRPCController/Shutdown".into()));
        if timeout(LONGEST_SHUTDOWN, self.child.wait()).await.is_err() {
            self.child.kill().await.ok();
        }
        // A program that the provider has started may still hold its stderr open.
        timeout(LONGEST_SHUTDOWN, has_ended.then_some(self.trace)?)
            .await
            .ok()?
            .ok()?
    }

    pub async fn schemas(&self) -> Result<Schemas> {
        let schema = grpc::call(self.peer.clone(), schema_call(self.protocol)).await?;
        let identities = grpc::call(self.peer.clone(), identities_call(self.protocol)).await?;
        ensure!(
            schema.status() == Some(grpc::OK) && matches!(identities.status(), Some(grpc::OK | grpc::UNIMPLEMENTED)),
            "a call failed"
        );
        Ok(Schemas {
            protocol: self.protocol,
            schema: provider_schema::can_be_cached(schema.message())?.then(|| schema.message().to_vec()),
            identities: (identities.status() == Some(grpc::OK)).then(|| identities.message().to_vec()),
        })
    }
}
