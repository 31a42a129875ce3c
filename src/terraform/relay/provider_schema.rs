//! A provider's answers about its schemas, which are the same messages in protocols 5 and 6.
//!
//! Only their top level is read. Whatever is kept stays byte for byte, fields that we do not know included.

use anyhow::{Context as _, Result, ensure};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::terraform::relay::types_in_use::TypesInUse;

/// The field numbers of the maps by type: resources, data sources, ephemeral resources, list resources and actions.
const TYPE_MAPS: [u32; 5] = [2, 3, 8, 9, 11];
const DIAGNOSTICS: u32 = 4;
const CAPABILITIES: u32 = 6;
const IDENTITY_MAP: u32 = 1;

/// What the cache holds for one provider.
#[derive(Clone, PartialEq, Message)]
pub struct Schemas {
    #[prost(uint32, tag = "1")]
    pub protocol: u32,
    /// The schema is absent if the provider only works once it has been asked for it directly.
    #[prost(bytes = "vec", optional, tag = "2")]
    pub schema: Option<Vec<u8>>,
    /// The identity schemas are absent if the provider does not know the call for them.
    #[prost(bytes = "vec", optional, tag = "3")]
    pub identities: Option<Vec<u8>>,
}

#[derive(Message)]
struct Capabilities {
    #[prost(bool, tag = "2")]
    get_provider_schema_optional: bool,
}

struct Field<'a> {
    number: u32,
    /// The whole encoded field, including its key and length.
    whole: &'a [u8],
    content: &'a [u8],
}

/// True if the provider works without being asked for its schema. Fails if the answer has diagnostics, which may be
/// about this one run.
pub fn can_be_cached(schema: &[u8]) -> Result<bool> {
    let fields = fields(schema)?;
    ensure!(
        fields.iter().all(|field| field.number != DIAGNOSTICS),
        "it has a complaint about its own schema"
    );
    let stated = fields.iter().find(|field| field.number == CAPABILITIES);
    Ok(Capabilities::decode(stated.map_or(&[][..], |field| field.content))?.get_provider_schema_optional)
}

impl Schemas {
    /// Returns the schemas of only the types in use, or `None` if the whole schema has to be served.
    pub fn trimmed(&self, types: &TypesInUse) -> Option<Self> {
        let schema = fields(self.schema.as_ref()?).ok()?;
        let known: Vec<&str> = schema
            .iter()
            .filter(|field| TYPE_MAPS.contains(&field.number))
            .filter_map(Field::key)
            .collect();
        // If the sources declare a type that the provider lacks, serve the whole schema. Terraform needs all the types
        // to suggest the right spelling.
        let prefix = known.first()?.split('_').next()?;
        if types
            .declared()
            .any(|name| name.starts_with(prefix) && !known.contains(&name))
        {
            return None;
        }
        let keep = |fields: Vec<Field>, maps: &[u32]| {
            let is_needed =
                |field: &&Field| !maps.contains(&field.number) || field.key().is_none_or(|name| types.contains(name));
            fields
                .iter()
                .filter(is_needed)
                .flat_map(|field| field.whole)
                .copied()
                .collect()
        };
        let identities = self.identities.as_deref().map(fields).transpose().ok()?;
        Some(Self {
            protocol: self.protocol,
            schema: Some(keep(schema, &TYPE_MAPS)),
            identities: identities.map(|identities| keep(identities, &[IDENTITY_MAP])),
        })
    }
}

impl<'a> Field<'a> {
    /// Returns the key, if this field is an entry of a map.
    fn key(&self) -> Option<&'a str> {
        let key = fields(self.content).ok()?.into_iter().find(|field| field.number == 1)?;
        str::from_utf8(key.content).ok()
    }
}

fn fields(mut message: &[u8]) -> Result<Vec<Field<'_>>> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (number, wire_type) = decode_key(&mut message)?;
        let mut content = &[][..];
        if wire_type == WireType::LengthDelimited {
            let length = decode_varint(&mut message)? as usize;
            (content, message) = message.split_at_checked(length).context("its schema is cut short")?;
        } else {
            skip_field(wire_type, number, &mut message, DecodeContext::default())?;
        }
        found.push(Field {
            number,
            whole: &start[..start.len() - message.len()],
            content,
        });
    }
    Ok(found)
}
