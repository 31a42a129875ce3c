//! Values that a suggested command needs but must not show: `sealed/NAME.json`.
//!
//! They are encrypted with a ticket that is only printed and never stored. So neither the store nor a job's log gives
//! them away alone, and the suggested command still works as pasted.

use anyhow::{Context as _, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::sha256_hex;
use crate::platform::{SEALED, Store};

const TICKET_BYTES: usize = 16;

#[derive(Serialize, Deserialize)]
struct Sealed {
    ciphertext: String,
}

impl Store {
    /// Returns the ticket.
    pub fn seal(&self, content: &[u8]) -> Result<String> {
        let mut random = [0; TICKET_BYTES];
        getrandom::fill(&mut random).map_err(|error| anyhow!("no random bytes: {error}"))?;
        let ticket = URL_SAFE_NO_PAD.encode(random);
        // Each key is used once, so the nonce can be fixed.
        let ciphertext = cipher(&ticket)
            .encrypt(&Nonce::default(), content)
            .map_err(|_| anyhow!("too much to encrypt"))?;
        let ciphertext = URL_SAFE_NO_PAD.encode(ciphertext);
        self.rows(SEALED).put(&key_of(&ticket), &Sealed { ciphertext })?;
        Ok(ticket)
    }

    pub fn unseal(&self, ticket: &str) -> Result<Vec<u8>> {
        let (rows, key) = (self.rows(SEALED), key_of(ticket));
        let sealed = rows.get::<Sealed>(&key)?.filter(|_| !rows.has_expired(&key));
        let sealed = sealed.context("they are kept for a day, and only on the machine that printed the command")?;
        let ciphertext = URL_SAFE_NO_PAD.decode(sealed.ciphertext)?;
        cipher(ticket)
            .decrypt(&Nonce::default(), &ciphertext[..])
            .map_err(|_| anyhow!("{} is damaged", rows.path(&key).display()))
    }
}

fn key_of(ticket: &str) -> String {
    sha256_hex(format!("name {ticket}"))[..16].to_owned()
}

fn cipher(ticket: &str) -> ChaCha20Poly1305 {
    ChaCha20Poly1305::new(&Sha256::digest(format!("key {ticket}")))
}
