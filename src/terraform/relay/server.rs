//! Answers Terraform's connections. Each connection stands for one provider instance.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::Request;
use tokio::net::{UnixListener, UnixStream};
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, oneshot};
use tokio::task::{JoinSet, LocalSet, spawn_blocking, spawn_local};

use crate::terraform::relay::grpc::{self, GrpcReply, Peer};
use crate::terraform::relay::pool::Pool;
use crate::terraform::relay::provider::{identities_call, schema_call};
use crate::terraform::relay::provider_schema::Schemas;
use crate::terraform::relay::reads::{CallKey, Reads};
use crate::terraform::relay::survey::Served;
use crate::terraform::relay::types_in_use::TypesInUse;

/// Finds the types in use when Terraform first asks for a schema. If it returns `None`, the whole schema is served.
pub type TypeFinder = Box<dyn FnOnce() -> Option<TypesInUse> + Send>;

/// A failed `accept` usually means that descriptors have run out, which another thread may soon mend.
const PAUSE_AFTER_AN_ERROR: Duration = Duration::from_millis(50);

/// What all providers share.
struct RelayedRun {
    type_finder: Cell<Option<TypeFinder>>,
    types: OnceCell<Option<TypesInUse>>,
    /// The providers' replies to earlier plans, or `None` unless this step is a `RelayedStep::Plan`. `new_reads`
    /// collects the replies to this plan.
    earlier_reads: Option<Arc<Reads>>,
    new_reads: RefCell<Vec<(CallKey, GrpcReply)>>,
}

struct Provider {
    run: Rc<RelayedRun>,
    address: String,
    whole: Schemas,
    trimmed: OnceCell<Option<Schemas>>,
    pool: Pool,
}

struct ProviderInstance {
    provider: Rc<Provider>,
    /// The process and the request that configured this instance, once it has had its `Configure` call. A process that
    /// dies is not replaced, since the new one would not be configured.
    configured: RefCell<Option<(Peer, Bytes)>>,
}

/// Serves until `stopped`. Returns what Terraform would have shown of providers that crashed or did not start.
pub fn run(
    runtime: &Runtime,
    listeners: Vec<(UnixListener, Served)>,
    types: TypeFinder,
    reads: Option<Arc<Reads>>,
    stopped: oneshot::Receiver<()>,
) -> Vec<String> {
    let run = Rc::new(RelayedRun {
        type_finder: Some(types).into(),
        types: OnceCell::new(),
        earlier_reads: reads.inspect(|reads| reads.forget_if_old()),
        new_reads: RefCell::default(),
    });
    LocalSet::new().block_on(runtime, async {
        let (mut providers, mut shutdowns) = (Vec::new(), JoinSet::new());
        for (listener, Served { recipe, schemas }) in listeners {
            let address = recipe.package.locked.address.clone();
            let pool = Pool::new(recipe, schemas.schema.is_none());
            let provider = Rc::new(Provider {
                run: run.clone(),
                address,
                whole: schemas,
                trimmed: OnceCell::new(),
                pool,
            });
            spawn_local(listen(listener, provider.clone()));
            providers.push(provider);
        }
        stopped.await.ok();
        if let Some(reads) = &run.earlier_reads {
            reads.keep(run.new_reads.take());
        }
        let failures: Vec<String> = providers
            .iter()
            .filter_map(|provider| provider.pool.shut_down(&mut shutdowns))
            .collect();
        shutdowns
            .join_all()
            .await
            .into_iter()
            .flatten()
            .chain(failures)
            .collect()
    })
}

async fn listen(listener: UnixListener, provider: Rc<Provider>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_AN_ERROR).await;
            continue;
        };
        spawn_local(
            Rc::new(ProviderInstance {
                provider: provider.clone(),
                configured: RefCell::default(),
            })
            .serve(stream),
        );
    }
}

impl Provider {
    async fn schemas(&self) -> &Schemas {
        let find_types = async || spawn_blocking(self.run.type_finder.take()?).await.ok()?;
        let trim = async || {
            self.whole
                .trimmed(self.run.types.get_or_init(find_types).await.as_ref()?)
        };
        self.trimmed.get_or_init(trim).await.as_ref().unwrap_or(&self.whole)
    }
}

impl ProviderInstance {
    async fn serve(self: Rc<Self>, stream: UnixStream) -> Result<()> {
        let mut settings = h2::server::Builder::new();
        settings
            .initial_window_size(grpc::WINDOW)
            .initial_connection_window_size(grpc::WINDOW);
        let mut connection = settings.handshake(stream).await?;
        while let Some((request, mut caller)) = connection.accept().await.transpose()? {
            let instance = self.clone();
            spawn_local(async move {
                if instance.answer(request, &mut caller).await.is_err() {
                    grpc::decline(&mut caller, grpc::UNAVAILABLE).ok();
                }
            });
        }
        Ok(())
    }

    async fn answer(&self, request: Request<RecvStream>, caller: &mut SendResponse<Bytes>) -> Result<()> {
        let (head, mut body) = request.into_parts();
        let (path, whole) = (head.uri.path().to_owned(), &self.provider.whole);
        // The plugin system's own streams, for logs and a broker, are kept open, as a real provider keeps them.
        // Terraform drops a connection that has had no open call for half an hour, and would not configure the provider
        // again on the new connection.
        if !path.starts_with("/tfplugin") {
            if !path.contains("Stream") {
                return grpc::decline(caller, grpc::UNIMPLEMENTED);
            }
            poll_fn(|waker| caller.poll_reset(waker)).await?;
            return Ok(());
        }
        let request = Request::from_parts(head, Bytes::from(grpc::read(&mut body).await?));

        let is_for_schema = path == schema_call(whole.protocol);
        if whole.schema.is_some() && (is_for_schema || path == identities_call(whole.protocol)) {
            let Schemas { schema, identities, .. } = self.provider.schemas().await;
            return match if is_for_schema { schema } else { identities } {
                Some(message) => grpc::answer(caller, message),
                None => grpc::decline(caller, grpc::UNIMPLEMENTED),
            };
        }
        if path.ends_with("/Configure") || path.ends_with("/ConfigureProvider") {
            let configuration = request.body().clone();
            let (peer, reply) = self.provider.pool.configured_by(request).await?;
            self.configured.replace(Some((peer, configuration)));
            return reply.send_to(caller);
        }
        let configured = self.configured.borrow().clone();
        let (peer, configuration) = match configured {
            Some(configured) => configured,
            None => (self.provider.pool.any().await?, Bytes::new()),
        };
        let Provider { run, address, .. } = &*self.provider;
        if let (Some(reads), Some(key)) = (
            &run.earlier_reads,
            Reads::key(address, &configuration, &path, request.body()),
        ) {
            if let Some(reply) = reads.get(&key) {
                return reply.send_to(caller);
            }
            let reply = tokio::select! {
                reply = grpc::exchange(peer, request) => reply?,
                _ = poll_fn(|waker| caller.poll_reset(waker)) => return Ok(()),
            };
            run.new_reads.borrow_mut().push((key, reply.clone()));
            return reply.send_to(caller);
        }
        tokio::select! {
            response = grpc::send(peer, request) => grpc::pass_back(response?, caller).await,
            // Dropping the call cancels it at the provider too.
            _ = poll_fn(|waker| caller.poll_reset(waker)) => Ok(()),
        }
    }
}
