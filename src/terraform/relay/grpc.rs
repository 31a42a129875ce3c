//! As much of gRPC as the relay needs. Messages pass through as bytes, so no call of the protocol has to be known.

use anyhow::Result;
use bytes::{BufMut, Bytes};
use h2::RecvStream;
use h2::client::SendRequest;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderValue, Request, Response};

pub const OK: u16 = 0;
pub const UNIMPLEMENTED: u16 = 12;
/// Terraform also gets this status when a provider that it started itself has died.
pub const UNAVAILABLE: u16 = 14;
/// The HTTP/2 window is large enough that neither side waits for the other in the middle of a schema.
pub const WINDOW: u32 = 16 << 20;
/// Each message starts with one byte that flags compression, and four that give its length.
const PREFIX_LENGTH: usize = 5;
const STATUS: &str = "grpc-status";

pub type Peer = SendRequest<Bytes>;

/// A whole answer to a call.
#[derive(Clone)]
pub struct GrpcReply {
    body: Bytes,
    last_headers: HeaderMap,
}

impl GrpcReply {
    pub fn status(&self) -> Option<u16> {
        self.last_headers.get(STATUS)?.to_str().ok()?.parse().ok()
    }

    pub fn message(&self) -> &[u8] {
        self.body.get(PREFIX_LENGTH..).unwrap_or_default()
    }

    pub fn send_to(self, caller: &mut SendResponse<Bytes>) -> Result<()> {
        let mut stream = caller.send_response(head(HeaderMap::new()), false)?;
        stream.send_data(self.body, false)?;
        Ok(stream.send_trailers(self.last_headers)?)
    }
}

/// Makes a call of our own, with an empty message.
pub async fn call(peer: Peer, path: String) -> Result<GrpcReply> {
    let request = Request::post(format!("http://provider{path}"))
        .header("content-type", "application/grpc")
        .header("te", "trailers");
    exchange(peer, request.body(framed(&[]))?).await
}

pub async fn exchange(peer: Peer, request: Request<Bytes>) -> Result<GrpcReply> {
    let (head, mut stream) = send(peer, request).await?.into_parts();
    let body = read(&mut stream).await?.into();
    Ok(GrpcReply {
        body,
        last_headers: stream.trailers().await?.unwrap_or(head.headers),
    })
}

pub async fn send(peer: Peer, request: Request<Bytes>) -> Result<Response<RecvStream>> {
    let (head, body) = request.into_parts();
    let (response, mut stream) = peer.ready().await?.send_request(Request::from_parts(head, ()), false)?;
    // The peer may have answered already, and then takes no more.
    stream.send_data(body, true).ok();
    Ok(response.await?)
}

pub async fn read(body: &mut RecvStream) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(piece) = body.data().await.transpose()? {
        body.flow_control().release_capacity(piece.len())?;
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes)
}

/// Passes on the answer of a provider. If the provider dies midway, the caller gets the status `UNAVAILABLE`.
pub async fn pass_back(response: Response<RecvStream>, caller: &mut SendResponse<Bytes>) -> Result<()> {
    let (head, mut body) = response.into_parts();
    let is_bare = body.is_end_stream();
    let mut stream = caller.send_response(Response::from_parts(head, ()), is_bare)?;
    if is_bare {
        return Ok(());
    }
    while let Some(Ok(piece)) = body.data().await {
        body.flow_control().release_capacity(piece.len()).ok();
        stream.send_data(piece, false)?;
    }
    Ok(stream.send_trailers(
        body.trailers()
            .await
            .ok()
            .flatten()
            .unwrap_or_else(|| status(UNAVAILABLE)),
    )?)
}

pub fn answer(caller: &mut SendResponse<Bytes>, message: &[u8]) -> Result<()> {
    GrpcReply {
        body: framed(message),
        last_headers: status(OK),
    }
    .send_to(caller)
}

pub fn decline(caller: &mut SendResponse<Bytes>, code: u16) -> Result<()> {
    caller.send_response(head(status(code)), true)?;
    Ok(())
}

fn head(headers: HeaderMap) -> Response<()> {
    let mut response = Response::new(());
    *response.headers_mut() = headers;
    response
        .headers_mut()
        .insert("content-type", HeaderValue::from_static("application/grpc"));
    response
}

fn status(code: u16) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(STATUS, code.into());
    headers
}

fn framed(message: &[u8]) -> Bytes {
    let mut frame = vec![0];
    frame.put_u32(message.len() as u32);
    frame.extend_from_slice(message);
    frame.into()
}
