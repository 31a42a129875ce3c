//! The processes of one provider. There is one for each distinct provider configuration, so there are never more than
//! Terraform itself would run at once.
//!
//! Terraform starts a new provider instance for each alias in each pass over the graph, and does not tell the relay
//! when it is done with an instance. So instances that are configured with the very same bytes share a process. An
//! instance that is not configured only validates and calls functions, which any of the processes can do.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use bytes::Bytes;
use http::Request;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::terraform::relay::grpc::{self, GrpcReply, Peer};
use crate::terraform::relay::provider::{ProviderProcess, ProviderRecipe};

/// A process, and its answer to being configured.
type Configured = (Peer, GrpcReply);

pub struct Pool {
    recipe: ProviderRecipe,
    /// True for an older provider, which only works once it has been asked for its schema.
    has_to_be_asked: bool,
    /// The first process serves the instances that are not configured, and also takes the first configuration.
    first: OnceCell<Peer>,
    by_configuration: RefCell<HashMap<Bytes, Rc<OnceCell<Configured>>>>,
    processes: RefCell<Vec<ProviderProcess>>,
    failure: RefCell<Option<String>>,
}

impl Pool {
    pub fn new(recipe: ProviderRecipe, has_to_be_asked: bool) -> Self {
        Self {
            recipe,
            has_to_be_asked,
            first: OnceCell::new(),
            by_configuration: RefCell::default(),
            processes: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    pub async fn any(&self) -> Result<Peer> {
        self.first.get_or_try_init(|| self.start()).await.cloned()
    }

    pub async fn configured_by(&self, request: Request<Bytes>) -> Result<Configured> {
        let slot = self
            .by_configuration
            .borrow_mut()
            .entry(request.body().clone())
            .or_default()
            .clone();
        let is_first = self.by_configuration.borrow().len() == 1;
        let configure = async || {
            let peer = if is_first {
                self.any().await?
            } else {
                self.start().await?
            };
            Ok((peer.clone(), grpc::exchange(peer, request).await?))
        };
        slot.get_or_try_init(configure).await.cloned()
    }

    /// Starts to shut down every process. Returns why one failed to start, if any did, because Terraform only says that
    /// the plugin did not respond.
    pub fn shut_down(&self, shutdowns: &mut JoinSet<Option<String>>) -> Option<String> {
        shutdowns.extend(self.processes.take().into_iter().map(ProviderProcess::shut_down));
        self.failure.take()
    }

    async fn start(&self) -> Result<Peer> {
        let process = ProviderProcess::start(&self.recipe).await.inspect_err(|error| {
            let name = self.recipe.package.locked.name();
            self.failure.replace(Some(format!("tfguard: could not start the provider {name}: {error:#}. TFGUARD_SCHEMA_CACHE=0 leaves that to Terraform.")));
        })?;
        if self.has_to_be_asked {
            process.schemas().await?;
        }
        let peer = process.peer.clone();
        self.processes.borrow_mut().push(process);
        Ok(peer)
    }
}
